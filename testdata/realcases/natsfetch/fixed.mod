module fieldcases/natsfetch

go 1.26

require (
	fieldcases/harness v0.0.0
	github.com/nats-io/nats-server/v2 v2.10.27
	github.com/nats-io/nats.go v1.41.2
)

require (
	github.com/klauspost/compress v1.18.0 // indirect
	github.com/minio/highwayhash v1.0.3 // indirect
	github.com/nats-io/jwt/v2 v2.7.3 // indirect
	github.com/nats-io/nkeys v0.4.11 // indirect
	github.com/nats-io/nuid v1.0.1 // indirect
	golang.org/x/crypto v0.37.0 // indirect
	golang.org/x/sys v0.32.0 // indirect
	golang.org/x/time v0.10.0 // indirect
)

replace fieldcases/harness => ../../harness
