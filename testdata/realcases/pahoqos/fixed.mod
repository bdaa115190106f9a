module fieldcases/pahoqos

go 1.26

require (
	fieldcases/harness v0.0.0
	github.com/eclipse/paho.mqtt.golang v1.1.1
)

require golang.org/x/net v0.25.0 // indirect

replace fieldcases/harness => ../../harness
