module fieldcases/transcoder

go 1.26

require fieldcases/harness v0.0.0

require github.com/rcrowley/go-metrics v0.0.0-20250401214520-65e299d6c5c9

replace fieldcases/harness => ../../harness
