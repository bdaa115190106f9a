module fieldcases/sqlrows

go 1.26

require (
	fieldcases/harness v0.0.0
)

replace fieldcases/harness => ../../harness
