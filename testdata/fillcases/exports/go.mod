module fieldcases/exports

go 1.26

require fieldcases/harness v0.0.0

require github.com/spf13/afero v1.15.0

require golang.org/x/text v0.28.0 // indirect

replace fieldcases/harness => ../../harness
