module fieldcases/quotes

go 1.26

require fieldcases/harness v0.0.0

require github.com/patrickmn/go-cache v2.1.0+incompatible

replace fieldcases/harness => ../../harness
