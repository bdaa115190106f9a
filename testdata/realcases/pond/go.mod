module fieldcases/pond

go 1.26

require (
	fieldcases/harness v0.0.0
	github.com/alitto/pond/v2 v2.2.0
)

replace fieldcases/harness => ../../harness
