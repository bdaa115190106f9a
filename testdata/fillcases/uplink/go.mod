module fieldcases/uplink

go 1.26

require fieldcases/harness v0.0.0

require github.com/emirpasic/gods v1.18.1

replace fieldcases/harness => ../../harness
