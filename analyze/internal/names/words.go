package names

import (
	"slices"
	"strings"

	"github.com/leakhunt/leakhunt/internal/base/symbol"
)

// A Vocabulary is a set of lower-case words. A plural counts as its singular.
type Vocabulary map[string]bool

// The words that programs commonly use for each kind of thing. A name is a hint, and never makes a
// kind certain alone.
var (
	ListenerNouns = newVocabulary("listener subscriber subscription sub observer watcher callback hook")
	QueueNouns    = newVocabulary("queue deque backlog fifo inbox mailbox outbox")
	BatchNouns    = newVocabulary("batch uncommitted unflushed")
	WriterNouns   = newVocabulary("writer encoder")
	CacheNouns    = newVocabulary("cache memo")
	// UncommittedWords name a class whose instances wait for a commit, and HandleBatchNouns a native handle that does.
	UncommittedWords = newVocabulary("uncommitted")
	HandleBatchNouns = newVocabulary("batch transaction txn")
	// RegistryWords appear in the names of what registers listeners or calls them.
	RegistryWords = newVocabulary(`listener subscriber subscribe unsubscribe observer watcher watch callback hook
		handler notify fire emit publish broadcast broadcaster`)
	// CountingWords name metrics that count or time events, and so climb in a healthy process.
	CountingWords = newVocabulary("total sum second time timestamp uptime id index offset sequence max limit capacity sent processed")

	AddVerbs      = newVocabulary("add append put set push insert write grow register offer send new store")
	DeliveryVerbs = newVocabulary("on process handle notify fire emit publish broadcast dispatch deliver send receive")
	LookupVerbs   = newVocabulary("get load lookup")
	TakeVerbs     = newVocabulary("pop dequeue take poll")
	PopVerbs      = newVocabulary("pop")
	CommitVerbs   = newVocabulary("commit rollback")
	// Together, one of each of these is a commit and a rollback by other names.
	ApplyVerbs   = newVocabulary("exec execute apply send submit")
	DiscardVerbs = newVocabulary("discard abort")
	FlushVerbs   = newVocabulary("flush")
	// ServingVerbs start the functions that run the accepting end of a connection.
	ServingVerbs = newVocabulary("serve handle accept")
	// ValueVerbs start the methods of interfaces that describe a value or a
	// resource, and are not there to be told of events.
	ValueVerbs = newVocabulary(`error string less len size key id name type kind get is has hash equal compare marshal
		encode proto reset read value deadline done err network close`)

	// containerNouns name general-purpose containers, and linkNouns their nodes.
	containerNouns = newVocabulary(`list deque queue ring heap tree btree rbtree trie skiplist set map mapping stack
		vector buffer shard`)
	bufferNouns = newVocabulary("buffer")
	linkNouns   = newVocabulary("node element")
)

func newVocabulary(list string) Vocabulary {
	v := Vocabulary{}
	for word := range strings.FieldsSeq(list) {
		v[word] = true
	}
	return v
}

func (v Vocabulary) has(word string) bool { return v[word] || v[strings.TrimSuffix(word, "s")] }

// Is reports whether the name is just one of the words.
func (v Vocabulary) Is(name string) bool { return v[strings.ToLower(name)] }

// In reports whether the name has one of the words.
func (v Vocabulary) In(name string) bool { return slices.ContainsFunc(symbol.Words(name), v.has) }

// Starts reports whether the name's first word is one of them.
func (v Vocabulary) Starts(name string) bool {
	w := symbol.Words(name)
	return len(w) > 0 && v[w[0]]
}

// Ends reports whether the name's last word is one of them. That word says what a
// thing is: an ArrayList is a list, and a QueueClient no queue.
func (v Vocabulary) Ends(name string) bool {
	w := slices.DeleteFunc(symbol.Words(name), func(word string) bool { return len(word) == 1 })
	return len(w) > 0 && v.has(w[len(w)-1])
}
