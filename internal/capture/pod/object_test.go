package pod

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/leakhunt/leakhunt/internal/read/proc"
)

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in %q", part, got)
		}
	}
}

func podOf(t *testing.T, text string) *podObject {
	t.Helper()
	var p podObject
	if err := json.Unmarshal([]byte(text), &p); err != nil {
		t.Fatal(err)
	}
	return &p
}

func TestOnlyNamesThatKubernetesAllowsAreTaken(t *testing.T) {
	for name, valid := range map[string]bool{
		"a": true, "shop/ingest-7d9f.eu": true,
		"": false, "/a": false, "a/": false, "a/b/c": false, "--all": false, "-n/a": false, "a b": false, "$(a)": false, "a\n": false,
	} {
		if err := new(Target).SetName(name); (err == nil) != valid {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestSuggestedArgumentsStayTextInAShell(t *testing.T) {
	target := Target{name: "a", Container: "app", Context: "it's $(prod)", Image: DefaultImage}
	if got, want := target.Arguments(), `--pod a -c app --context 'it'\''s $(prod)'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestQuantities(t *testing.T) {
	for text, want := range map[string]quantity{
		"128Mi": 128 << 20, "2Gi": 2 << 30, "500M": 500e6, "1k": 1000, "129e6": 129e6, "1024": 1024, "1288490188800m": 1288490188.8,
		"2": 2, "0.5": 0.5, "1500m": 1.5,
		"": -1, "-1": -1, "NaN": -1, "lots": -1,
	} {
		got := quantity(-1)
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want < 0) {
			t.Errorf("%q: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestTheShareLeavesOtherContainersTheirs(t *testing.T) {
	const (
		app       = `{"name": "app", "resources": {"limits": {"memory": "300"}}}`
		limited   = `{"name": "proxy", "restartPolicy": "Always", "resources": {"limits": {"memory": "100"}}}`
		unlimited = `{"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"memory": "50"}}}`
		ofPod     = `, "resources": {"limits": {"memory": "1k"}}`
	)
	for spec, want := range map[string]share{
		`"containers": [{"name": "app"}]`:                                          {},
		`"containers": [` + app + `]`:                                              {true, 300},
		`"containers": [` + app + `,` + limited + `]`:                              {true, 300},
		`"containers": [` + app + `,` + unlimited + `]`:                            {},
		`"containers": [` + app + `,` + unlimited + `]` + ofPod:                    {true, 950},
		`"containers": [` + app + `], "initContainers": [` + limited + `]` + ofPod: {true, 900},
	} {
		p := podOf(t, `{"spec": {`+spec+`}}`)
		if got := p.shareOf(p.Spec.Containers[0]); got != want {
			t.Errorf("%s: got %v, want %v", spec, got, want)
		}
	}
}

func TestAContainerIsNeverPickedAmongSeveral(t *testing.T) {
	p := podOf(t, `{"spec": {"containers": [{"name": "proxy"}, {"name": "app"}],
		"initContainers": [{"name": "setup"}, {"name": "logs", "restartPolicy": "Always"}]},
		"status": {"containerStatuses": [{"name": "app", "state": {"running": {}}}],
		"initContainerStatuses": [{"name": "logs", "state": {"running": {}}}]}}`)
	for name, want := range map[string]string{
		"": "choose with -c from proxy, app, logs", "setup": `no container "setup"`, "proxy": "not running", "app": "app <nil>", "logs": "logs <nil>",
	} {
		c, err := p.runningContainer(name)
		wantText(t, fmt.Sprint(c.Name, " ", err), want)
	}
	p.Metadata.Annotations = map[string]string{"kubectl.kubernetes.io/default-container": "app"}
	if c, err := p.runningContainer(""); c.Name != "app" || err != nil {
		t.Errorf("got %q, %v", c.Name, err)
	}
}

func TestAPortIsGuessedOnlyIfItIsTheContainersOwn(t *testing.T) {
	for spec, want := range map[string]int{
		`"containers": [{"ports": [{"containerPort": 6060}, {"name": "http-pprof", "containerPort": 7}]}]`: 7,
		`"containers": [{"ports": [{"containerPort": 80}, {"containerPort": 6060}]}, {}]`:                  6060,
		`"containers": [{"ports": [{"containerPort": 80}, {"containerPort": 53, "protocol": "UDP"}]}]`:     80,
		`"containers": [{}]`:                      6060,
		`"containers": [{}], "hostNetwork": true`: 0,
		`"containers": [{}, {}]`:                  0,
	} {
		p := podOf(t, `{"spec": {`+spec+`}}`)
		if got := p.pprofPort(p.Spec.Containers[0]); got != want {
			t.Errorf("%s: got %d, want %d", spec, got, want)
		}
	}
}

func TestHowTheTargetEnded(t *testing.T) {
	status := func(text string) string {
		return `{"metadata": {"uid": "1"}, "status": {"containerStatuses": [{"name": "app", ` + text + `}]}}`
	}
	before := status(`"containerID": "a", "state": {"running": {}}, "lastState": {"terminated": {"reason": "OOMKilled"}}`)
	v := visit{pod: podOf(t, before), container: container{Name: "app"}}
	for now, want := range map[string]string{
		before: "<nil>", // An earlier kill is no news.
		status(`"containerID": "a", "state": {"terminated": {"reason": "Error", "exitCode": 2}}`):                    "Error, exit status 2",
		status(`"containerID": "b", "state": {"running": {}}, "lastState": {"terminated": {"reason": "OOMKilled"}}`): "OOMKilled",
		`{"metadata": {"uid": "2"}}`: "replaced",
		`{"metadata": {"uid": "1", "deletionTimestamp": "2026-01-02T15:04:05Z"}}`:        "being deleted",
		`{"metadata": {"uid": "1"}, "status": {"phase": "Failed", "reason": "Evicted"}}`: "Evicted",
	} {
		wantText(t, fmt.Sprint(v.endIn(podOf(t, now))), want)
	}
}

func TestOnlyTheContainersOneProgramIsChosen(t *testing.T) {
	program := func(pid int) proc.Listing {
		return proc.Listing{Info: proc.Info{PID: pid, GoVersion: "go1.26"}, Name: "app"}
	}
	script := proc.Listing{Info: proc.Info{PID: 1}, Name: "app"}
	isInContainer := func(pid int) bool { return pid < 10 }
	for _, test := range []struct {
		wanted wanted
		listed []proc.Listing
		want   string
	}{
		{wanted{}, []proc.Listing{program(7), program(20)}, "7 <nil>"},
		{wanted{Name: "app"}, []proc.Listing{script, program(7)}, "7 <nil>"},
		{wanted{Name: "app"}, []proc.Listing{program(20)}, "20 <nil>"},
		{wanted{Name: "app", SeesOthers: true}, []proc.Listing{program(20)}, `is called "app"`},
		{wanted{}, []proc.Listing{program(7), program(8)}, "choose with --pid from 7 (app, 0 B), 8"},
		{wanted{}, []proc.Listing{program(20)}, "with --pid from 20"},
		{wanted{}, nil, "runs no Go or Java program"},
	} {
		pid, err := test.wanted.choose(test.listed, isInContainer)
		wantText(t, fmt.Sprint(pid, " ", err), test.want)
	}
}
