module fieldcases/otelbatch

go 1.26

require (
	fieldcases/harness v0.0.0
	go.opentelemetry.io/otel v1.0.0-RC1
	go.opentelemetry.io/otel/sdk v1.0.0-RC1
	go.opentelemetry.io/otel/trace v1.0.0-RC1
)

replace fieldcases/harness => ../../harness
