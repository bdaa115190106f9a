module fieldcases/webhooks

go 1.26

require fieldcases/harness v0.0.0

require github.com/cenkalti/backoff/v4 v4.3.0

replace fieldcases/harness => ../../harness
