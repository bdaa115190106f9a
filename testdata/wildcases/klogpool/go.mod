module fieldcases/klogpool

go 1.26

require (
	fieldcases/harness v0.0.0
	k8s.io/klog/v2 v2.90.0
)

require github.com/go-logr/logr v1.2.0 // indirect

replace fieldcases/harness => ../../harness
