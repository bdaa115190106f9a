module fieldcases/directory

go 1.26

require fieldcases/harness v0.0.0

require github.com/hashicorp/golang-lru/v2 v2.0.7

replace fieldcases/harness => ../../harness
