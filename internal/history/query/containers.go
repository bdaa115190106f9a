package query

import (
	"cmp"
	"maps"
	"slices"
)

// containerSizes are the bytes that each container of a pod has, or may have.
type containerSizes map[string]int64

// leastMemory returns what a process's container must have at least. Zero is unknown.
func leastMemory(heapBytes, residentBytes int64) int64 {
	// RSS counts the pages of the program's files, which another cgroup may pay for. Few servers have more.
	const fileBytes = 64 << 20
	if residentBytes == 0 {
		return heapBytes
	}
	return max(min(heapBytes, residentBytes), residentBytes-fileBytes)
}

// holderOf returns the container of a process that needs so many bytes. Its label names the
// container whose port was scraped, which may be a proxy beside it. So the label gives way, if that
// container is too small, to the smallest that is not. Without a label, only one may be possible.
func (c containerSizes) holderOf(needBytes int64, labelled string) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(c)), func(name string) bool { return name == "" || name == "POD" })
	if labelled == "" && len(names) == 1 {
		return names[0]
	}
	possible := slices.DeleteFunc(names, func(name string) bool { return c[name] < needBytes })
	bytes, known := c[labelled]
	tooSmall := labelled != "" && known && bytes < needBytes
	if tooSmall && len(possible) > 0 || labelled == "" && len(possible) == 1 {
		return slices.MinFunc(possible, func(a, b string) int { return cmp.Compare(c[a], c[b]) })
	}
	return labelled
}
