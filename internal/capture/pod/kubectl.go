package pod

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// kubectl runs the user's own, so that their contexts and login plug-ins work. No shell is
// involved, and a value from outside is either a checked name or follows a flag's "=".
type kubectl struct{ path, context, namespace, pod string }

// A call is one run of kubectl.
type call struct {
	*exec.Cmd
	stderr *transcript
}

func (k kubectl) call(ctx context.Context, args ...string) call {
	var scope []string
	if k.context != "" {
		scope = append(scope, "--context="+k.context)
	}
	if k.namespace != "" {
		scope = append(scope, "--namespace="+k.namespace)
	}
	c := call{exec.CommandContext(ctx, k.path, slices.Concat(scope, args)...), &transcript{}}
	c.Stderr, c.WaitDelay = c.stderr, time.Second // A login plug-in may outlive it, and hold its pipes.
	return c
}

func (c call) output() ([]byte, error) {
	out, err := c.Output()
	return out, c.explain(err)
}

// explain replaces an exit status with what kubectl said.
func (c call) explain(err error) error {
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	// The cause comes last, unless kubectl adds how a command in the pod ended.
	for _, line := range slices.Backward(c.stderr.lines()) {
		if !strings.HasPrefix(line, "command terminated with exit code") && !strings.HasPrefix(line, "See 'kubectl") {
			return errors.New(strings.TrimRight(strings.TrimPrefix(line, "error: "), ".?"))
		}
	}
	return fmt.Errorf("kubectl: %w", err)
}

// A transcript keeps the end of what a call writes to standard error.
type transcript struct {
	mu   sync.Mutex
	text []byte
}

func (t *transcript) Write(p []byte) (int, error) {
	const keptBytes = 16 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-keptBytes):]
	return len(p), nil
}

func (t *transcript) lines() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.FieldsFunc(string(t.text), func(r rune) bool { return r == '\n' || r == '\r' })
}

// logInAndGetPod is for the first call, at which a login plug-in may need the user.
// What kubectl says is passed on once it has taken longer than an answer should.
func (k kubectl) logInAndGetPod(ctx context.Context, tell func(line string)) (*podObject, error) {
	c := k.getPodCall(ctx)
	c.Stdin = os.Stdin
	answered := make(chan struct{})
	var telling sync.WaitGroup
	telling.Go(func() {
		for told := 0; ; {
			select {
			case <-answered:
				return
			case <-time.After(2 * time.Second):
			}
			for lines := c.stderr.lines(); told < len(lines); told++ {
				tell(lines[told])
			}
		}
	})
	defer telling.Wait()
	defer close(answered)
	return readPod(c)
}

func (k kubectl) getPod(ctx context.Context) (*podObject, error) { return readPod(k.getPodCall(ctx)) }

func (k kubectl) getPodCall(ctx context.Context) call {
	return k.call(ctx, "get", "pod", k.pod, "--output=json", "--ignore-not-found")
}

var errNoPod = errors.New("there is no such pod")

func readPod(c call) (*podObject, error) {
	out, err := c.output()
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(out)) == 0 {
		return nil, errNoPod
	}
	var p podObject
	if err := json.Unmarshal(out, &p); err != nil {
		return nil, fmt.Errorf("kubectl did not print a pod: %w", err)
	}
	return &p, nil
}

// nodeArch returns "" to the many users who may not read nodes.
func (k kubectl) nodeArch(ctx context.Context, node string) string {
	if !objectName.MatchString(node) {
		return ""
	}
	out, _ := k.call(ctx, "get", "node", node, "--output=jsonpath={.status.nodeInfo.architecture}").output()
	return string(bytes.TrimSpace(out))
}

// forbidsExec is true only on a plain "no". Any other failure shows again later.
func (k kubectl) forbidsExec(ctx context.Context) bool {
	out, _ := k.call(ctx, "auth", "can-i", "create", "pods/"+k.pod, "--subresource=exec").output()
	return bytes.HasPrefix(out, []byte("no"))
}

// addContainer adds one that has SYS_PTRACE and sees the processes of target.
func (k kubectl) addContainer(ctx context.Context, name, image, target string, overrideUser bool, script string) error {
	args := []string{"debug", k.pod, "--container=" + name, "--image=" + image, "--target=" + target, "--profile=general", "--quiet"}
	if overrideUser {
		file, err := os.CreateTemp("", "leakhunt-*.json")
		if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		_, err = io.WriteString(file, `{"securityContext": {"runAsUser": 0, "runAsNonRoot": false}}`)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		args = append(args, "--custom="+file.Name())
	}
	_, err := k.call(ctx, append(args, "--", "sh", "-c", script)...).output()
	return err
}

// script runs one of our scripts in a container.
func (k kubectl) script(ctx context.Context, container, script string, readsStdin bool) call {
	return k.call(ctx, "exec", k.pod, "--container="+container, "--stdin="+strconv.FormatBool(readsStdin), "--", "sh", "-c", script)
}

// portForward listens on loopback alone, at ports that the system picks.
func (k kubectl) portForward(ctx context.Context, ports []int) call {
	args := []string{"port-forward", "pod/" + k.pod, "--address=127.0.0.1"}
	for _, port := range ports {
		args = append(args, ":"+strconv.Itoa(port))
	}
	return k.call(ctx, args...)
}
