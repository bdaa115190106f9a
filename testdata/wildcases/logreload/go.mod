module fieldcases/logreload

go 1.26

require (
	fieldcases/harness v0.0.0
	gopkg.in/natefinch/lumberjack.v2 v2.2.1
)

replace fieldcases/harness => ../../harness
