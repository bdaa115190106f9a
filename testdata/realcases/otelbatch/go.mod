module fieldcases/otelbatch

go 1.26

require (
	fieldcases/harness v0.0.0
	go.opentelemetry.io/otel v0.20.0
	go.opentelemetry.io/otel/sdk v0.20.0
	go.opentelemetry.io/otel/trace v0.20.0
)

require go.opentelemetry.io/otel/metric v0.20.0 // indirect

replace fieldcases/harness => ../../harness
