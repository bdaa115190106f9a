module fieldcases/sqlite

go 1.26

require (
	fieldcases/harness v0.0.0
	github.com/mattn/go-sqlite3 v1.11.0
)

replace fieldcases/harness => ../../harness
