package decode

import (
	"net/netip"
	"reflect"
	"time"

	"github.com/leakhunt/leakhunt/internal/graph/contents"
	"github.com/leakhunt/leakhunt/internal/read/goexe/gobin"
	"github.com/leakhunt/leakhunt/internal/read/goheap/mem"
)

// wellKnown reads the standard types whose fields would tell a reader nothing.
func (d *Decoder) wellKnown(t *gobin.Type, addr uint64) (contents.Value, bool) {
	wall, hasWall := t.Field("wall")
	ext, hasExt := t.Field("ext")
	if t.Package != "time" || !hasWall || !hasExt || d.memory.bytes(addr, t.Size) == nil {
		return contents.Value{}, false
	}
	first := d.memory.word(addr + wall.Offset)
	at := timeOf(first, d.memory.word(addr+ext.Offset))
	v := contents.Scalar(at.Format(time.RFC3339Nano))
	v.Number, v.OwnClock = at.Unix(), first&hasMonotonic != 0
	return v, true
}

// hasMonotonic is set in the first word of a time that came from time.Now.
const hasMonotonic = 1 << 63

// timeOf decodes a time.Time, as the comments in package time describe it.
func timeOf(wall, ext uint64) time.Time {
	const nanosecondBits = 30
	year, seconds := 1, int64(ext)
	if wall&hasMonotonic != 0 {
		year, seconds = 1885, int64(wall&^hasMonotonic>>nanosecondBits)
	}
	epoch := time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC)
	return time.Unix(epoch.Unix()+seconds, int64(wall&mem.LowBits(nanosecondBits))).UTC()
}

// peer returns the remote address of a socket of package net, and else nothing.
func (d *Decoder) peer(t *gobin.Type, addr uint64) string {
	remote, ok := t.Field("raddr")
	if t.Package != "net" || !ok || remote.Type.Kind != reflect.Interface {
		return ""
	}
	pointer, at := d.concrete(remote.Type, addr+remote.Offset)
	if pointer == nil || pointer.Kind != reflect.Pointer {
		return ""
	}
	t, addr = pointer.Elem(), d.memory.word(at)
	if name, isUnix := t.Field("Name"); isUnix {
		return "unix:" + d.value(name.Type, addr+name.Offset).Text
	}
	field, hasIP := t.Field("IP")
	const longestIP = 16
	length := min(d.memory.word(addr+field.Offset+mem.WordSize), longestIP)
	ip, valid := netip.AddrFromSlice(d.memory.bytes(d.memory.word(addr+field.Offset), length))
	port, hasPort := t.Field("Port")
	switch {
	case !hasIP || !valid:
		return ""
	case !hasPort:
		return ip.Unmap().String()
	}
	return netip.AddrPortFrom(ip.Unmap(), uint16(d.memory.word(addr+port.Offset))).String()
}
