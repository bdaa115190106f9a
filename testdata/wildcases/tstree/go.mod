module fieldcases/tstree

go 1.26

require (
	fieldcases/harness v0.0.0
	github.com/tree-sitter/go-tree-sitter v0.25.0
	github.com/tree-sitter/tree-sitter-css v0.23.0
	github.com/mattn/go-pointer v0.0.1 // indirect
)

replace fieldcases/harness => ../../harness
