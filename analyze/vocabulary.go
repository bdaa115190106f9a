package analyze

import (
	"slices"
	"strings"
	"unicode"

	"github.com/leakhunt/leakhunt/internal/symbol"
)

// The vocabulary of the trade. It decides a kind only where structure is
// silent, and docs/verdicts.md lists it. Plurals count as their singular.
var (
	listenerNouns = wordSet("listener subscriber subscription sub observer watcher callback hook")
	listenerVerbs = wordSet("subscribe")
	queueNouns    = wordSet("queue deque backlog fifo inbox mailbox outbox")
	queueVerbs    = wordSet("enqueue")
	batchNouns    = wordSet("batch transaction txn tx uncommitted unflushed")
	cacheNouns    = wordSet("cache memo")

	// addVerbs put something into the noun beside them: addListener, Batch.Put.
	addVerbs = wordSet("add append put set push insert write grow register offer send new store delete")
	// listenerWork takes in or calls the listeners beside it: processSub, notifyListeners.
	listenerWork  = wordSet("process handle notify fire emit publish broadcast dispatch deliver")
	eventVerbs    = wordSet("on handle notify fire emit publish broadcast dispatch deliver receive send signal")
	deliveryVerbs = wordSet("on notify fire emit publish broadcast")
	lookupVerbs   = wordSet("get load lookup")
	takeVerbs     = wordSet("pop dequeue take poll")
	offerVerbs    = wordSet("offer")
	pollVerbs     = wordSet("poll")
	commitVerbs   = wordSet("commit rollback")
	flushVerbs    = wordSet("flush")
	applyVerbs    = wordSet("exec execute apply send submit")
	discardVerbs  = wordSet("discard abort")
	countVerbs    = wordSet("len length size count")
	beginVerbs    = wordSet("begin")
	closeVerbs    = wordSet("close")

	dispatchWords = wordSet("loop dispatch run main mux route router worker")
	// containerWords name types that hold anything for anyone.
	containerWords = wordSet("list deque queue ring heap tree btree rbtree trie skiplist set map mapping stack vector buffer shard")
	linkWords      = wordSet("node element")
	// valueVerbs start the methods of interfaces that describe a value, and are
	// not there to be told of events.
	valueVerbs = wordSet("error string less len size key id name type kind get is has hash equal compare marshal encode proto reset read value deadline done err network")
)

func wordSet(list string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

// words splits an identifier at punctuation and changes of case, and drops
// type arguments.
func words(name string) []string {
	var out []string
	var word []rune
	flush := func() {
		if len(word) > 0 {
			out, word = append(out, strings.ToLower(string(word))), word[:0]
		}
	}
	depth, runes := 0, []rune(name)
	for i, r := range runes {
		switch {
		case r == '[':
			depth++
		case r == ']':
			depth--
		case depth > 0:
		case !unicode.IsLetter(r):
			flush()
		default:
			if unicode.IsUpper(r) && i > 0 && (unicode.IsLower(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1])) {
				flush()
			}
			word = append(word, r)
		}
	}
	flush()
	return out
}

// typeArguments returns "K" and "V" for "pkg.Map[K,V]".
func typeArguments(name string) []string {
	_, list, _ := strings.Cut(name, "[")
	var args []string
	depth, from := 0, 0
	for i, r := range list {
		switch {
		case depth == 0 && (r == ',' || r == ']'):
			args, from = append(args, list[from:i]), i+1
		case r == '[' || r == '(' || r == '{':
			depth++
		case r == ']' || r == ')' || r == '}':
			depth--
		}
	}
	return args
}

// says reports whether the name has one of the set's words.
func says(name string, set map[string]bool) bool {
	return slices.ContainsFunc(words(name), func(w string) bool {
		return set[w] || set[strings.TrimSuffix(w, "s")] || set[strings.TrimSuffix(w, "es")]
	})
}

// startsWith reports whether the name's first word is in the set.
func startsWith(name string, set map[string]bool) bool {
	w := words(name)
	return len(w) > 0 && set[w[0]]
}

// methodName returns "serve" for "http.(*conn).serve" and "http.(*conn).serve.func1".
func methodName(function string) string {
	_, name := symbol.Split(function)
	parts := strings.Split(strings.ReplaceAll(name, "[...]", ""), ".")
	for len(parts) > 1 && strings.HasPrefix(parts[len(parts)-1], "func") {
		parts = parts[:len(parts)-1]
	}
	return parts[len(parts)-1]
}

// dispatches reports whether a function hands out work of many kinds.
func dispatches(function string) bool {
	_, name := symbol.Split(function)
	method := name[strings.LastIndexByte(name, '.')+1:]
	return method == "ServeHTTP" || says(method, dispatchWords) && !says(method, listenerNouns)
}

// kindOfCall returns the kind that a function's name speaks of, if any.
func kindOfCall(function string) Kind {
	pkg, name := symbol.Split(function)
	if isStandard(pkg) {
		// A child context registers with its parent, to be told of cancellation.
		if pkg == "context" && (strings.Contains(name, "Cancel") || strings.Contains(name, "Deadline") || name == "AfterFunc") {
			return RetainedListener
		}
		return ""
	}
	method := methodName(function)
	adds := startsWith(method, addVerbs)
	// A constructor's last word says what it makes: NewBatchProcessor makes no batch.
	if w := words(method); len(w) > 1 && w[0] == "new" && !says(method, listenerNouns) {
		name = strings.Replace(name, method, w[len(w)-1], 1)
	}
	switch {
	case says(method, listenerVerbs), says(method, listenerNouns) && (adds || startsWith(method, listenerWork)):
		return RetainedListener
	case says(method, queueVerbs), adds && says(name, queueNouns):
		return UnboundedChannel
	case adds && says(name, batchNouns):
		return UncommittedBytes
	}
	return ""
}

// kindOfName returns the kind that a field's, type's or gauge's name speaks of,
// if it speaks of just one.
func kindOfName(name string) Kind {
	var found Kind
	for kind, nouns := range map[Kind]map[string]bool{
		RetainedListener: listenerNouns, UnboundedChannel: queueNouns, UncommittedBytes: batchNouns,
	} {
		if says(name, nouns) {
			if found != "" {
				return ""
			}
			found = kind
		}
	}
	return found
}
