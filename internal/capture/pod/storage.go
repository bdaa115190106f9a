package pod

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"

	"github.com/leakhunt/leakhunt/internal/base/units"
)

const (
	// agentScratchBytes allows for a snapshot that is being packed. A large server's takes 1 MiB.
	agentScratchBytes = 8 << 20
	// leakhunt takes three quarters of the storage that is left. The kubelet's figures may be a minute
	// old, and the application goes on writing.
	storageShareOfFree = 0.75
	// Where its use cannot be read, only a tenth of a limit counts as left.
	storageShareIfUnknown = 0.1
)

// A storageLimit is one at which the kubelet evicts the pod. No file system shows it.
type storageLimit struct {
	// Name says whose limit it is.
	Name string
	// RoomBytes is what leakhunt may write under it.
	LimitBytes, RoomBytes int64
	IsUseKnown            bool
}

func newStorageLimit(name string, limit quantity, usedBytes *int64) []storageLimit {
	switch {
	case limit == 0:
		return nil
	case usedBytes == nil:
		return []storageLimit{{name, int64(limit), int64(storageShareIfUnknown * float64(limit)), false}}
	}
	freeBytes := max(0, int64(limit)-*usedBytes)
	return []storageLimit{{name, int64(limit), int64(storageShareOfFree * float64(freeBytes)), true}}
}

func (l storageLimit) check(what string, bytes int64) error {
	if bytes <= l.RoomBytes {
		return nil
	}
	advice := "raise that limit"
	if !l.IsUseKnown {
		advice += ", or get permission to read how much of it is used (get nodes/proxy)"
	}
	return fmt.Errorf("%s may take %s, and more than %s could pass %s of %s and get the pod evicted; %s",
		what, units.Bytes(bytes), units.Bytes(l.RoomBytes), l.Name, units.Bytes(l.LimitBytes), advice)
}

// storage has the limits on the target container's folders, by where each file system is mounted.
type storage map[string][]storageLimit

// checkDump refuses a JVM's dump that could pass a limit on its folder.
func (s storage) checkDump(folder string, bytes int64) error {
	mount := path.Join("/", folder)
	for _, found := s[mount]; !found && mount != "/"; _, found = s[mount] {
		mount = path.Dir(mount)
	}
	for _, limit := range s[mount] {
		if err := limit.check("a dump in "+folder, bytes); err != nil {
			return err
		}
	}
	return nil
}

// storageUse is a pod's entry in the kubelet's summary. A figure that it lacks is nil.
type storageUse struct {
	PodRef     struct{ UID string }
	Total      diskUse `json:"ephemeral-storage"`
	Volume     []diskUse
	Containers []struct {
		Name         string
		Rootfs, Logs diskUse
	}
}

type diskUse struct {
	Name      string
	UsedBytes *int64
}

func (u storageUse) ofVolume(name string) *int64 {
	if at := slices.IndexFunc(u.Volume, func(v diskUse) bool { return v.Name == name }); at >= 0 {
		return u.Volume[at].UsedBytes
	}
	return nil
}

func (u storageUse) ofContainer(name string) *int64 {
	for _, c := range u.Containers {
		if c.Name == name && c.Rootfs.UsedBytes != nil && c.Logs.UsedBytes != nil {
			return new(*c.Rootfs.UsedBytes + *c.Logs.UsedBytes)
		}
	}
	return nil
}

// storageUse is empty for the many users who may not ask a kubelet.
func (k kubectl) storageUse(ctx context.Context, p *podObject) storageUse {
	if !objectName.MatchString(p.Spec.NodeName) {
		return storageUse{}
	}
	out, _ := k.call(ctx, "get", "--raw", "/api/v1/nodes/"+p.Spec.NodeName+"/proxy/stats/summary").output()
	var summary struct{ Pods []storageUse }
	if json.Unmarshal(out, &summary) == nil {
		for _, use := range summary.Pods {
			if use.PodRef.UID == p.Metadata.UID {
				return use
			}
		}
	}
	return storageUse{}
}

// storageLimitBytes is the sum of the containers' limits, which the kubelet holds the whole pod to even
// if some have none. An init container can only raise it.
func (p *podObject) storageLimitBytes() (sum quantity) {
	for _, c := range p.lasting() {
		sum += c.Resources.Limits.Storage
	}
	for _, c := range p.Spec.InitContainers {
		sum = max(sum, c.Resources.Limits.Storage)
	}
	return sum
}

func (p *podObject) limitsStorage() bool {
	hasLimit := func(v volume) bool { return v.EmptyDir != nil && v.EmptyDir.SizeLimit > 0 }
	return p.storageLimitBytes() > 0 || slices.ContainsFunc(p.Spec.Volumes, hasLimit)
}

// storageOf returns the limits that are left once the agent has taken agentBytes, or an error if it
// does not fit. A debug container's files count against the pod's limit alone.
func (p *podObject) storageOf(target container, use storageUse, agentBytes int64) (storage, error) {
	ofPod := newStorageLimit("the pod's ephemeral-storage limit", p.storageLimitBytes(), use.Total.UsedBytes)
	for i, limit := range ofPod {
		if err := limit.check("leakhunt's files", agentBytes); err != nil {
			return nil, err
		}
		ofPod[i].RoomBytes -= agentBytes
	}
	name := fmt.Sprintf("container %s's ephemeral-storage limit", target.Name)
	s := storage{"/": slices.Concat(ofPod, newStorageLimit(name, target.Resources.Limits.Storage, use.ofContainer(target.Name)))}
	for _, mount := range target.VolumeMounts {
		var limits []storageLimit
		at := slices.IndexFunc(p.Spec.Volumes, func(v volume) bool { return v.Name == mount.Name })
		if at >= 0 && p.Spec.Volumes[at].EmptyDir != nil {
			dir := p.Spec.Volumes[at].EmptyDir
			limits = newStorageLimit(fmt.Sprintf("emptyDir %s's sizeLimit", mount.Name), dir.SizeLimit, use.ofVolume(mount.Name))
			if dir.Medium == "" {
				limits = append(limits, ofPod...)
			}
		}
		s[path.Join("/", mount.MountPath)] = limits
	}
	return s, nil
}

// checkStorage learns what may be written in the pod. binary is the file to be sent in, if any.
func (v *visit) checkStorage(ctx context.Context, binary string) (err error) {
	if !v.pod.limitsStorage() {
		return nil
	}
	agentBytes := int64(agentScratchBytes)
	if info, err := os.Stat(binary); err == nil {
		agentBytes += info.Size()
	}
	if v.storage, err = v.pod.storageOf(v.container, v.kubectl.storageUse(ctx, v.pod), agentBytes); err != nil {
		return obstacle{err}
	}
	return nil
}
