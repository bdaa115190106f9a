module fieldcases/mirror

go 1.26

require fieldcases/harness v0.0.0

require github.com/gregjones/httpcache v0.0.0-20190611155906-901d90724c79

require github.com/goburrow/cache v0.1.4

replace fieldcases/harness => ../../harness
