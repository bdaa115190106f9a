module fieldcases/catalog

go 1.26

require fieldcases/harness v0.0.0

require github.com/maypok86/otter/v2 v2.4.0

replace fieldcases/harness => ../../harness
