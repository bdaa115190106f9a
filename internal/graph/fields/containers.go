package fields

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
	"github.com/leakhunt/leakhunt/internal/snapshot"
)

// A nesting says where a node lies among general-purpose containers, by indexes into its path.
type nesting struct {
	// owner is the field that has the outermost container, and holder the one to report. Outside a
	// container both are the last node that has a name.
	owner, holder int
	// outermost is the container's own first field, or zero.
	outermost int
	// library and writer are for [containers.classRole].
	library, writer string
	libraryDepth    int
}

// A role is what the type that declares a field is for.
type role int

const (
	// particular is any type that is not made to hold whatever it is given.
	particular role = iota
	// shared may serve many owners, but its own fields are good names, as a cache's are.
	shared
	// general is a list, a tree or the like, whose fields mean nothing to its user.
	general
)

var (
	containerNouns = symbol.NewVocabulary(`list deque queue ring heap tree btree rbtree trie skiplist set map mapping stack
		vector buffer shard`)
	linkNouns   = symbol.NewVocabulary("node element")
	bufferNouns = symbol.NewVocabulary("buffer")
	cacheNouns  = symbol.NewVocabulary("cache lru")
	queueNouns  = symbol.NewVocabulary("queue deque backlog fifo inbox mailbox outbox")
	writerNouns = symbol.NewVocabulary("writer encoder")
	addVerbs    = symbol.NewVocabulary("add append put set push insert store")
	lookupVerbs = symbol.NewVocabulary("get load lookup")
)

// A class's containers are known only by their names. What lies up to this many fields below one is
// taken to be its insides: enough for a tree's root, a page and its children.
const containerDepth = 4

type containers struct {
	target   snapshot.Target
	describe func(string) snapshot.Type
	// roles and packages remember what was found out about each type.
	roles    map[string]role
	packages map[string]string
}

func newContainers(target snapshot.Target, describe func(string) snapshot.Type) containers {
	return containers{target, describe, map[string]role{}, map[string]string{}}
}

// nest places the path's last node. places has those above it.
func (c containers) nest(path []*snapshot.Holder, places []place) nesting {
	last := len(path) - 1
	if last == 0 {
		return nesting{}
	}
	h, above := path[last], places[last-1].nesting
	if !IsNamed(h) {
		return above
	}
	n, r := nesting{owner: last, holder: last}, particular
	switch {
	case h.Kind != snapshot.StepField:
	case isLink(h, path[lastNamed(path[:last])]):
		return above
	case inUnnamedStruct(h):
		r = shared
	case c.target.IsJVM():
		r = c.classRole(path, above, &n)
	default:
		r = c.structRole(h.Owner)
	}
	if r != particular {
		n.owner = above.owner
	}
	if r == general {
		n.outermost = above.outermost
		if n.outermost == 0 {
			n.outermost = last
		}
		n.holder = holderOf(path, n.outermost)
	}
	return n
}

// isLink reports whether the field belongs to a node of the list or tree above it.
func isLink(h, above *snapshot.Holder) bool {
	ofChain := above.Is(snapshot.ShapeList) && above.Shape.Element == h.Owner
	return above.IsVariable() && (ofChain || h.Recursive && linkNouns.In(symbol.Local(h.Owner)))
}

// holderOf returns the field or global that has the container whose first field is path[outermost].
// A field of the container is more use than a variable on a stack, or than a global that is nameless
// or the library's own.
func holderOf(path []*snapshot.Holder, outermost int) int {
	at := lastNamed(path[:outermost])
	above := path[at]
	pkg := symbol.Package(above.Name)
	inLibrary := pkg != "main" && pkg == symbol.Package(path[outermost].Owner)
	switch {
	case !above.IsVariable():
		return len(path) - 1
	case above.Kind == snapshot.StepGlobal && (inLibrary || IsStandIn(above)) && !above.Is(snapshot.ShapePool):
		return outermost
	}
	return at
}

func isContainer(typeName string) bool {
	name := symbol.Local(typeName)
	return containerNouns.Ends(name) || linkNouns.Ends(name) || symbol.IsGeneric(typeName) && containerNouns.In(name)
}

func (c containers) structRole(name string) role {
	r, known := c.roles[name]
	if !known {
		r = c.judgeStruct(name)
		c.roles[name] = r
	}
	return r
}

func (c containers) judgeStruct(name string) role {
	generic, isCache := symbol.IsGeneric(name), cacheNouns.Ends(symbol.Local(name))
	if !generic && !isCache && !isContainer(name) {
		return particular
	}
	t := c.describe(name)
	isOwn := symbol.Package(name) == "main" || c.target.Owns(t.Package)
	actsAsOne := generic && slices.Contains(t.Methods, "Len") &&
		slices.ContainsFunc(t.Methods, addVerbs.Starts) && slices.ContainsFunc(t.Methods, lookupVerbs.Starts)
	switch {
	case isOwn && generic && isContainer(name), !isOwn && (isContainer(name) || actsAsOne):
		return general
	case isCache && !isOwn:
		return shared
	}
	return particular
}

// classRole judges a JVM's field, and notes in n which library's container or writer it leads into. A
// dump lists no methods, so this goes by the names of classes.
func (c containers) classRole(path []*snapshot.Holder, above nesting, n *nesting) role {
	h, parent := path[len(path)-1], path[len(path)-2]
	pkg, class := c.packageOf(h.Owner), symbol.Local(h.Owner)
	if symbol.IsStandard(pkg) {
		n.library, n.writer, n.libraryDepth = above.library, above.writer, above.libraryDepth
		return general
	}
	// All that gathers inside a writer waits for the same flush or commit.
	if into := c.foreignLibrary(h.Type); into != "" && into != libraryOf(pkg) && writerNouns.Ends(symbol.Local(h.Type)) {
		n.writer = into
	}
	library := c.foreignLibrary(h.Owner)
	// A collection's member is not part of the container's insides, unless it is a page of a tree.
	isMember := parent.IsMember() && !path[lastNamed(path[:len(path)-1])].Recursive
	switch {
	case library == "":
	case library == above.writer:
		n.writer = library
		return general
	case parent.IsMember() && queueNouns.Ends(class): // no field holds it alone, as in a message broker
		n.library = library
	case isContainer(h.Owner) && !bufferNouns.Ends(class):
		n.library, n.libraryDepth = library, 1
		return general
	case library == above.library && above.libraryDepth < containerDepth && !isMember:
		n.library, n.libraryDepth = library, above.libraryDepth+1
		return general
	case cacheNouns.Ends(class):
		return shared
	}
	return particular
}

func (c containers) packageOf(typeName string) string {
	pkg, known := c.packages[typeName]
	if !known {
		pkg = c.describe(typeName).Package
		c.packages[typeName] = pkg
	}
	return pkg
}

// foreignLibrary returns the library of a class, or "" for the JDK and the main class's own.
func (c containers) foreignLibrary(class string) string {
	pkg, program := c.packageOf(class), c.target.Program
	own := libraryOf(program[:max(0, strings.LastIndexByte(program, '.'))])
	if library := libraryOf(pkg); library != own && !symbol.IsStandard(pkg) {
		return library
	}
	return ""
}

// libraryOf returns the start of a JVM package, which one maker's packages share: "org.h2".
func libraryOf(pkg string) string {
	parts := strings.SplitN(pkg, ".", 3)
	return strings.Join(parts[:min(len(parts), 2)], ".")
}
