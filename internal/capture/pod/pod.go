// Package pod captures a process in a Kubernetes pod, through the user's own kubectl.
//
// It adds a debug container to the pod and runs a second leakhunt there, the agent,
// which sends back each snapshot as it is taken. Where that cannot be done, it takes
// profiles through a port-forward.
package pod

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/wording"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// DefaultImage is 2 MB, is built for every processor, and has all that the scripts need.
const DefaultImage = "busybox:1.37"

// A Target names a process in a pod, and says how to reach it.
type Target struct {
	namespace, name string
	// Container, Process (a pid or a name) and Context may be empty.
	Container, Process, Context string
	Image                       string
	// Binary, if set, is the file to send in.
	Binary   string
	Steering Steering
	Status   Status
}

// Steering tells the agent when to stop, in place of [capture.Options.Next].
type Steering struct {
	// MaxTime and Extends are those of [steer.Guide], and the rest are options of its analysis.
	MaxTime              time.Duration
	Extends              bool
	Ignore               []string
	DetectBytesPerSecond float64
	LimitBytes           int64
}

// A Status tells the user what is going on.
type Status interface {
	// Step shows the work in hand.
	Step(name string)
	// Logf prints a line that stays.
	Logf(format string, args ...any)
}

// objectName fits the names of pods, namespaces and nodes. None can pass for a flag.
var objectName = regexp.MustCompile(`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`)

// SetName takes "NAME" or "NAMESPACE/NAME".
func (t *Target) SetName(text string) error {
	namespace, name, both := strings.Cut(text, "/")
	if !both {
		namespace, name = "", text
	}
	if !objectName.MatchString(name) || both && !objectName.MatchString(namespace) {
		return fmt.Errorf("%q is not NAME or NAMESPACE/NAME, in lower-case letters, digits, - and .; `kubectl get pods` lists them", text)
	}
	t.namespace, t.name = namespace, name
	return nil
}

func (t Target) fullName() string { return strings.TrimPrefix(t.namespace+"/"+t.name, "/") }

// Arguments names the target again on a command line.
func (t Target) Arguments() string {
	words := []string{"--pod", t.fullName()}
	for _, flag := range []struct{ name, value, usual string }{
		{"-c", t.Container, ""}, {"--pid", t.Process, ""}, {"--context", t.Context, ""},
		{"--image", t.Image, DefaultImage}, {"--pod-binary", t.Binary, ""},
	} {
		if flag.value != flag.usual {
			words = append(words, flag.name, wording.ShellWord(flag.value))
		}
	}
	return strings.Join(words, " ")
}

// An obstacle rules out a debug container, but not a port-forward.
type obstacle struct{ error }

func obstaclef(format string, args ...any) error { return obstacle{fmt.Errorf(format, args...)} }

// A shortage ended a capture because the pod's memory ran out.
type shortage struct{ error }

func (s shortage) Unwrap() []error { return []error{s.error, capture.ErrOutOfMemory} }

// A visit is one capture of a pod.
type visit struct {
	Target
	kubectl   kubectl
	pod       *podObject
	container container
	// storage is empty if the pod has no limits on it.
	storage storage
}

// Capture is [capture.Run] for the pod. The options' URLs are as the pod sees them.
func (t Target) Capture(ctx context.Context, o capture.Options) ([]*snapshot.Snapshot, error) {
	v := &visit{Target: t}
	if err := v.lookUp(ctx); err != nil {
		return nil, err
	}
	snapshots, err := v.captureInside(ctx, o)
	if why, ok := errors.AsType[obstacle](err); ok && ctx.Err() == nil {
		return v.captureForwarded(ctx, o, why)
	}
	return snapshots, err
}

func (v *visit) lookUp(ctx context.Context) error {
	path, err := exec.LookPath("kubectl")
	if err != nil {
		return fmt.Errorf("--pod runs kubectl: %w; install it, or add its folder to PATH", err)
	}
	v.kubectl = kubectl{path, v.Context, v.namespace, v.name}
	v.Status.Step("asking kubectl about the pod")
	if v.pod, err = v.kubectl.logInAndGetPod(ctx, func(line string) { v.say("kubectl: %s", line) }); err != nil {
		hint := "check its name, its namespace and kubectl's context"
		if v.namespace == "pod" || v.namespace == "pods" {
			hint = "write it as NAME or NAMESPACE/NAME, without " + v.namespace + "/"
		}
		return fmt.Errorf("reading pod %s: %w; %s", v.fullName(), err, hint)
	}
	// The user may switch namespaces in another terminal meanwhile.
	v.namespace, v.kubectl.namespace = v.pod.Metadata.Namespace, v.pod.Metadata.Namespace
	if v.container, err = v.pod.runningContainer(v.Container); err != nil {
		return fmt.Errorf("pod %s %w", v.fullName(), err)
	}
	return nil
}

// say prints a line with names from the cluster in it.
func (v *visit) say(format string, args ...any) {
	v.Status.Logf("%s", wording.OneLine(fmt.Sprintf(format, args...)))
}
