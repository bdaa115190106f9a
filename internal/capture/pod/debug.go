package pod

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
	"github.com/leakhunt/leakhunt/internal/base/units"
	"github.com/leakhunt/leakhunt/internal/capture"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// The scripts of the debug container. They are constants: nothing from outside is put in them.
const (
	inFolder = `cd "${TMPDIR:-/tmp}" || exit; `
	// Nothing outside can stop a debug container, so it ends by itself: with the process
	// that signs in, or after 15 minutes without one. Each sleep is a process, at the cost of the pod's CPU.
	keeperScript = inFolder + `n=0; until [ -s leakhunt.pid ] || [ $n -ge 900 ]; do sleep 1; n=$((n+1)); done; ` +
		`read pid <leakhunt.pid && while kill -0 $pid 2>/dev/null; do sleep 5; done; sleep 2`
	signInScript  = inFolder + `echo $$ >leakhunt.pid`
	installScript = inFolder + `gzip -d >leakhunt && chmod +x leakhunt`
	// The score makes the agent as likely a victim as can be, should the pod run out of memory.
	agentScript = signInScript + `; echo 1000 2>/dev/null >/proc/self/oom_score_adj; PATH=$PWD:$PATH exec leakhunt ` + AgentCommand
	// probeScript prints the processor and, if the image has one, the path of its leakhunt.
	probeScript = `uname -m && { command -v leakhunt || true; }`
)

const (
	// startPatience allows for pulling a large image.
	startPatience = 5 * time.Minute
	// A kubelet reports a container's end within a few seconds.
	endPatience = 15 * time.Second
	pollEvery   = time.Second
)

func (v *visit) captureInside(ctx context.Context, o capture.Options) ([]*snapshot.Snapshot, error) {
	mirror, err := capture.NewMirror(o) // first, so that a wrong folder leaves the pod alone
	if err != nil {
		return nil, err
	}
	defer mirror.Close()
	name, err := v.prepare(ctx)
	if err == nil {
		err = v.runAgent(ctx, name, v.request(o), mirror)
	}
	return mirror.Result(ctx.Err() != nil, err)
}

// prepare returns the name of a new debug container that has leakhunt.
func (v *visit) prepare(ctx context.Context) (string, error) {
	share := v.pod.shareOf(v.container)
	switch {
	case v.pod.isWindows():
		return "", obstaclef("it is a Windows pod")
	case share.Limited && share.Bytes <= minRoomBytes+companionBytes:
		return "", obstaclef("the pod's memory limit leaves %s for %s, which is too little to share", units.Bytes(share.Bytes), v.container.Name)
	case v.kubectl.forbidsExec(ctx):
		return "", obstaclef("you may not run commands in the pod (create pods/exec)")
	}
	arch := cmp.Or(v.pod.Spec.NodeSelector["kubernetes.io/arch"], v.kubectl.nodeArch(ctx, v.pod.Spec.NodeName))
	binary, err := v.findBinary(arch)
	if err != nil {
		return "", err
	}
	if err := v.checkStorage(ctx, binary); err != nil {
		return "", err
	}
	name := "leakhunt-" + strings.ToLower(rand.Text()[:5])
	v.announce(name, share)
	v.Status.Step("adding the debug container")
	if err := v.kubectl.addContainer(ctx, name, v.Image, v.container.Name, v.pod.imposesUser(), keeperScript); err != nil {
		return "", obstaclef("the debug container was not added: %w", err)
	}
	if err := v.awaitStart(ctx, name); err != nil {
		return "", err
	}
	if err := v.install(ctx, name); err != nil {
		v.dismiss(ctx, name)
		return "", err
	}
	return name, nil
}

func (v *visit) announce(name string, share share) {
	v.say("adding debug container %s to pod %s, on node %s:", name, v.fullName(), v.pod.Spec.NodeName)
	v.Status.Logf("  it runs %q as root with SYS_PTRACE, and sees the processes of container %q", v.Image, v.container.Name)
	if share.Limited {
		v.Status.Logf("  its memory counts against the pod's limit, so the two are kept within %s", units.Bytes(share.Bytes))
	}
	v.Status.Logf("  it ends with the capture, but stays in the pod's description until the pod is deleted")
}

func (v *visit) awaitStart(ctx context.Context, name string) error {
	v.Status.Step("waiting for the debug container")
	for deadline := time.Now().Add(startPatience); ; {
		now, err := v.kubectl.getPod(ctx)
		if err != nil {
			return fmt.Errorf("reading pod %s: %w", v.fullName(), err)
		}
		if err := v.endIn(now); err != nil {
			return err
		}
		switch state := now.statusOf(name).State; {
		case state.Running != nil:
			return nil
		case state.Terminated != nil:
			return obstaclef("the debug container ended at once (%s); --image must have sh and gzip", state)
		case state.Waiting != nil && strings.Contains(state.Waiting.Reason, "Image"): // as in ErrImagePull
			return obstaclef("the node cannot get %s (%s); give an --image that it can", v.Image, state)
		case state.Waiting != nil && strings.HasSuffix(state.Waiting.Reason, "Error"), time.Now().After(deadline):
			return obstaclef("the debug container did not start (%s)", state)
		}
		if err := await.Time(ctx, pollEvery); err != nil {
			return err
		}
	}
}

// install sends in a leakhunt, or makes do with the image's.
func (v *visit) install(ctx context.Context, name string) error {
	v.Status.Step("sending leakhunt into the pod")
	probed, err := v.kubectl.script(ctx, name, probeScript, false).output()
	if err != nil {
		return obstaclef("no command can be run in the debug container: %w", err)
	}
	machine, inImage, _ := strings.Cut(string(bytes.TrimSpace(probed)), "\n")
	arch := cmp.Or(archOfUname[machine], machine)
	path, err := v.findBinary(arch)
	switch {
	case err != nil:
		return err
	case inImage != "" && path == "":
		return nil
	case path == "":
		return noBinary(arch)
	}
	binary, err := compressed(path)
	if err != nil {
		return err
	}
	defer binary.Close()
	c := v.kubectl.script(ctx, name, installScript, true)
	c.Stdin = binary
	if _, err := c.output(); err != nil {
		return fmt.Errorf("sending %s into the pod: %w; --image must have gzip, and a /tmp that can be written", path, err)
	}
	return nil
}

// dismiss ends a debug container that will get no agent, also after an interrupt.
func (v *visit) dismiss(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), endPatience)
	defer cancel()
	_, _ = v.kubectl.script(ctx, name, signInScript, false).output() // it would end in time anyway
}
