package pod

import (
	"encoding/json"
	"testing"

	"github.com/leakhunt/leakhunt/internal/capture"
)

const limitedPod = `{"spec": {
	"containers": [
		{"name": "app", "resources": {"limits": {"ephemeral-storage": "1000Mi", "cpu": "250m"}}, "volumeMounts": [
			{"name": "small", "mountPath": "/tmp/"}, {"name": "plain", "mountPath": "/tmp/plain"},
			{"name": "ram", "mountPath": "/ram"}, {"name": "claim", "mountPath": "/data"}]},
		{"name": "proxy", "resources": {"limits": {"ephemeral-storage": "1000Mi"}}}],
	"volumes": [{"name": "small", "emptyDir": {"sizeLimit": "100Mi"}}, {"name": "plain", "emptyDir": {}},
		{"name": "ram", "emptyDir": {"medium": "Memory", "sizeLimit": "8000Mi"}}, {"name": "claim"}]}}`

// The pod uses 400 MiB, its container 200, and two volumes 20 and nothing.
const limitedPodsUse = `{"ephemeral-storage": {"usedBytes": 419430400},
	"containers": [{"name": "app", "rootfs": {"usedBytes": 104857600}, "logs": {"usedBytes": 104857600}}],
	"volume": [{"name": "small", "usedBytes": 20971520}, {"name": "ram", "usedBytes": 0}]}`

// agentsOptions returns what reaches an agent of 50 MiB.
func agentsOptions(t *testing.T, useText string, o capture.Options) capture.Options {
	t.Helper()
	var use storageUse
	if err := json.Unmarshal([]byte(useText), &use); err != nil {
		t.Fatal(err)
	}
	v := &visit{pod: podOf(t, limitedPod)}
	v.container = v.pod.Spec.Containers[0]
	var err error
	if v.storage, err = v.pod.storageOf(v.container, use, 50<<20); err != nil {
		t.Fatal(err)
	}
	var r request
	if line, err := json.Marshal(v.request(o)); err != nil || json.Unmarshal(line, &r) != nil {
		t.Fatalf("the request did not arrive: %v", err)
	}
	return r.options()
}

func TestADumpCountsAgainstTheLimitsOfItsFolder(t *testing.T) {
	for _, test := range []struct {
		use, folder string
		roomMiB     int64
		why         string
	}{
		{limitedPodsUse, "/tmpfiles", 600, "container app's ephemeral-storage limit"},
		{limitedPodsUse, "/tmp/sub", 60, "emptyDir small's sizeLimit of 100 MiB"},
		{limitedPodsUse, "/tmp/plain", 1150, "the pod's ephemeral-storage limit"},
		{limitedPodsUse, "/ram", 6000, "emptyDir ram's sizeLimit"},
		{"{}", "/tmp", 10, "get nodes/proxy"},
	} {
		mayWrite := agentsOptions(t, test.use, capture.Options{}).MayWrite
		fits, over := mayWrite(test.folder, test.roomMiB<<20), mayWrite(test.folder, test.roomMiB<<20+1)
		if fits != nil || over == nil {
			t.Fatalf("%s: %d MiB give %v, and a byte more %v", test.folder, test.roomMiB, fits, over)
		}
		wantText(t, over.Error(), test.folder, test.why, "evicted")
	}
	if err := agentsOptions(t, "{}", capture.Options{}).MayWrite("/data", 1<<40); err != nil {
		t.Errorf("a volume of another kind: %v", err)
	}
}

func TestTheAgentIsToldItsCPUAndMemory(t *testing.T) {
	if o := agentsOptions(t, "{}", capture.Options{MaxMemoryBytes: 200 << 20}); o.CPUQuotaCores != 0.25 || o.MaxMemoryBytes != 200<<20 {
		t.Errorf("got %v cores and %d bytes", o.CPUQuotaCores, o.MaxMemoryBytes)
	}
}
