module fieldcases/lua

go 1.26

require (
	fieldcases/harness v0.0.0
	github.com/yuin/gopher-lua v1.1.0
)

replace fieldcases/harness => ../../harness
