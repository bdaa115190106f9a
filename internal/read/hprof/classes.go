package hprof

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/graph/heapgraph"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

type classID = heapgraph.ClassID

// A form says what kind of record a class's objects have.
type form uint8

const (
	instanceForm form = iota
	objectArrayForm
	primitiveArrayForm
	classObjectForm
	nativeForm
)

// The classes that need no record. Those of the primitive arrays follow.
const (
	classObjectClass classID = iota
	nativeClass
)

func primitiveArrayClass(t valueType) classID { return nativeClass + 1 + classID(t-typeBoolean) }

func builtinClasses() []*class {
	classes := []*class{
		{id: classObjectClass, form: classObjectForm, name: "java.lang.Class"},
		{id: nativeClass, form: nativeForm, name: "native memory"},
	}
	for t := typeBoolean; t <= typeLong; t++ {
		classes = append(classes, &class{id: primitiveArrayClass(t), form: primitiveArrayForm, name: primitives[t].name + "[]", element: t})
	}
	return classes
}

type classRecord struct {
	super, loader   id
	others          []id // signers, protection domain and constants
	statics, fields []declaredField
}

type declaredField struct {
	name  id
	typ   valueType
	value id // of a static reference
}

type class struct {
	id      classID
	address id
	form    form
	element valueType // of a primitive array
	record  *classRecord
	// bodyBytes is an instance's length in the dump, or -1 if it has no instance.
	bodyBytes int
	example   objectID

	// name is "java.util.Map$Entry", and short is "util.Map$Entry".
	name, short string
	library     bool
	// lineage is the class and its superclasses.
	lineage []*class
	// fields are an instance's, inherited ones included; refs are those that refer.
	fields, refs []field
	heapBytes    int64
	role         snapshot.Role
	// permanent is set when the class stays loaded for as long as the program runs.
	permanent bool
}

type field struct {
	name   string
	owner  *class
	typ    valueType
	offset int
	label  heapgraph.LabelID
}

// maxLineage is ten times the deepest hierarchy in the JDK.
const maxLineage = 128

// resolveClasses names the classes and lays out their instances.
func (d *dump) resolveClasses() error {
	for _, c := range d.classes {
		if c.name == "" {
			c.name = javaName(d.strings[d.classNames[c.address]])
		}
		c.short, c.library = shortName(c.name), isLibrary(c.name)
	}
	// JDK 15 added this field, and began to fill the gaps that superclasses leave.
	if c := d.classNamed("java.lang.Class"); c != nil {
		d.padsClasses = !slices.ContainsFunc(c.record.fields, func(f declaredField) bool { return d.strings[f.name] == "classData" })
	}
	for _, c := range d.classes {
		for up := c; up != nil && up.record != nil; up = d.classAtAddress(up.record.super) {
			if c.lineage = append(c.lineage, up); len(c.lineage) > maxLineage {
				return errors.New("the heap dump is damaged (a class inherits from itself); take it again")
			}
		}
		if c.form == instanceForm && c.bodyBytes >= 0 {
			if err := d.layOut(c); err != nil {
				return err
			}
		}
		c.role = c.findRole()
	}
	if d.compactHeaders = (d.narrowHeaders || d.narrowRefs) && d.instancesOverlap(); d.compactHeaders {
		for _, c := range d.classes {
			if c.fields != nil || c.bodyBytes == 0 {
				c.heapBytes = d.instanceBytes(c)
			}
		}
	}
	return nil
}

// instancesOverlap reports whether an instance ends sooner than its size allows,
// which shows the 8-byte headers of -XX:+UseCompactObjectHeaders.
func (d *dump) instancesOverlap() bool {
	// About half of all instances are smaller that way, so the JVM's own first objects tell.
	const sample = 10_000
	if d.idBytes == 4 || d.padsClasses {
		return false
	}
	for o := range min(d.addresses.n-1, len(d.classes)+sample) {
		address, next := *d.addresses.at(o), *d.addresses.at(o + 1)
		if next > address && next < address+id(d.classes[*d.classOf.at(o)].heapBytes) {
			return true
		}
	}
	return false
}

// classNamed returns a class that has a record, or nil.
func (d *dump) classNamed(name string) *class {
	if i := slices.IndexFunc(d.classes, func(c *class) bool { return c.name == name && c.record != nil }); i >= 0 {
		return d.classes[i]
	}
	return nil
}

func (d *dump) classAtAddress(address id) *class {
	if known, ok := d.classAt[address]; ok && address != 0 {
		return d.classes[known]
	}
	return nil
}

// layout returns the bytes of a reference, an instance's header and an array's.
func (d *dump) layout() (ref, header, arrayHeader int64) {
	switch {
	case d.idBytes == 4, d.compactHeaders && d.narrowRefs:
		return 4, 8, 12
	case d.compactHeaders:
		return 8, 8, 12
	case d.narrowRefs:
		return 4, 12, 16
	case d.narrowHeaders:
		return 8, 12, 16
	default:
		return 8, 16, 24
	}
}

// align rounds a size up as the JVM does by default.
func align(bytes int64) int64 { return (bytes + 7) &^ 7 }

func (d *dump) layOut(c *class) error {
	offset := 0
	for _, owner := range c.lineage {
		if err := d.budget.spend(recordCost / 4 * len(owner.record.fields)); err != nil {
			return err
		}
		for _, f := range owner.record.fields {
			// Kotlin's atomic fields carry a suffix that its source does not show.
			c.fields = append(c.fields, field{name: strings.TrimSuffix(d.strings[f.name], "$volatile"), owner: owner, typ: f.typ, offset: offset})
			offset += f.typ.bytes(d.idBytes)
		}
	}
	if offset != c.bodyBytes && !d.cut && c.record != nil {
		return fmt.Errorf("the heap dump is damaged (the instances of %s do not fit their class); take it again", c.name)
	}
	c.heapBytes = d.instanceBytes(c)
	if offset != c.bodyBytes {
		_, header, _ := d.layout()
		c.fields, c.heapBytes = nil, align(header+int64(c.bodyBytes))
	}
	return nil
}

func (d *dump) instanceBytes(c *class) int64 {
	ref, size, _ := d.layout()
	for _, owner := range slices.Backward(c.lineage) {
		if size += declaredBytes(owner.record.fields, ref); d.padsClasses {
			size = (size + ref - 1) / ref * ref
		}
	}
	return align(size)
}

func declaredBytes(fields []declaredField, refBytes int64) (sum int64) {
	for _, f := range fields {
		sum += int64(f.typ.bytes(int(refBytes)))
	}
	return sum
}

func (c *class) fieldsThat(match func(field) bool) []field {
	return slices.DeleteFunc(slices.Clone(c.fields), func(f field) bool { return !match(f) })
}

func (c *class) extends(name string) bool {
	return slices.ContainsFunc(c.lineage, func(up *class) bool { return up.name == name })
}

func (c *class) findRole() snapshot.Role {
	switch {
	case c.form == classObjectForm, c.name == "java.lang.Class":
		return snapshot.RoleMetadata
	case c.extends("java.lang.ClassLoader"):
		return snapshot.RoleLoader
	case c.form != instanceForm:
		return snapshot.RoleData
	case strings.Contains(c.name, "$$Lambda"), c.extends("kotlin.jvm.internal.Lambda"), c.extends("kotlin.jvm.internal.FunctionReference"):
		return snapshot.RoleFunc
	case c.name == sharedFlowSlot: // it stands for one collector
		return snapshot.RoleFunc
	case c.extends("java.lang.ThreadLocal"), c.name == "java.lang.ThreadLocal$ThreadLocalMap":
		return snapshot.RolePerThread
	case c.extends(bufferedChannel):
		return snapshot.RoleChannel
	}
	// An anonymous class with no state but its captures is there to be called.
	_, anonymous := strings.CutSuffix(strings.TrimRight(c.name, "0123456789"), "$")
	stateful := slices.ContainsFunc(c.fields, func(f field) bool { _, captured := captureName(f.name); return !captured })
	if anonymous && !strings.HasSuffix(c.name, "$") && !stateful {
		return snapshot.RoleFunc
	}
	return snapshot.RoleData
}
