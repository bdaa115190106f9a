module fieldcases/amqpautoack

go 1.26

require fieldcases/harness v0.0.0

require github.com/streadway/amqp v1.1.0

replace fieldcases/harness => ../../harness
