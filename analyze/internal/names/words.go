package names

import "github.com/leakhunt/leakhunt/internal/base/symbol"

// The words that programs commonly use for each kind of thing. A name is a hint, and never makes a
// kind certain alone.
var (
	ListenerNouns    = symbol.NewVocabulary("listener subscriber subscription sub observer watcher callback hook")
	QueueNouns       = symbol.NewVocabulary("queue deque backlog fifo inbox mailbox outbox")
	BatchNouns       = symbol.NewVocabulary("batch uncommitted unflushed")
	TransactionNouns = symbol.NewVocabulary("tx txn transaction")
	WriterNouns      = symbol.NewVocabulary("writer encoder")
	CacheNouns       = symbol.NewVocabulary("cache memo")
	// UncommittedWords name a class whose instances wait for a commit, and HandleBatchNouns a native handle that does.
	UncommittedWords = symbol.NewVocabulary("uncommitted")
	HandleBatchNouns = symbol.NewVocabulary("batch transaction txn")
	writeBatchNouns  = symbol.NewVocabulary("batch writebatch transaction txn")
	dispatchWords    = symbol.NewVocabulary("loop dispatch run main mux route router worker")
	lastingWords     = symbol.NewVocabulary("serve start execute")
	// RegistryWords appear in the names of what registers listeners or calls them.
	RegistryWords = symbol.NewVocabulary(`listener subscriber subscribe unsubscribe observer watcher watch callback hook
		handler notify fire emit publish broadcast broadcaster`)
	// CountingWords name metrics that count or time events, and so climb in a healthy process.
	CountingWords = symbol.NewVocabulary("total sum second time timestamp uptime id index offset sequence max limit capacity sent processed")

	AddVerbs         = symbol.NewVocabulary("add append put set push insert write grow register offer send new store")
	DeliveryVerbs    = symbol.NewVocabulary("on process handle notify fire emit publish broadcast dispatch deliver send receive")
	HearingVerbs     = symbol.NewVocabulary("on notify")
	LookupVerbs      = symbol.NewVocabulary("get load lookup")
	TakeVerbs        = symbol.NewVocabulary("pop dequeue take poll")
	PopVerbs         = symbol.NewVocabulary("pop")
	CommitVerbs      = symbol.NewVocabulary("commit rollback")
	RollbackVerbs    = symbol.NewVocabulary("rollback")
	SubscribeVerbs   = symbol.NewVocabulary("subscribe")
	EnqueueVerbs     = symbol.NewVocabulary("enqueue")
	registeringVerbs = symbol.NewVocabulary("subscribe listen watch observe on")
	eventVerbs       = symbol.NewVocabulary("on notify fire emit publish broadcast")
	// Together, one of each of these is a commit and a rollback by other names.
	ApplyVerbs   = symbol.NewVocabulary("exec execute apply send submit")
	DiscardVerbs = symbol.NewVocabulary("discard abort")
	FlushVerbs   = symbol.NewVocabulary("flush")
	// UndoVerbs start the methods that take back what another has added.
	UndoVerbs = symbol.NewVocabulary("remove delete unsubscribe unregister deregister unwatch")
	// ClosingVerbs end the names of the methods that give a resource back.
	ClosingVerbs = symbol.NewVocabulary("close release free destroy")
	// ServingVerbs start the functions that run the accepting end of a connection.
	ServingVerbs = symbol.NewVocabulary("serve handle accept")
	// ValueVerbs start the methods of interfaces that describe a value or a
	// resource, and are not there to be told of events.
	ValueVerbs = symbol.NewVocabulary(`error string less len size key id name type kind get is has hash equal compare marshal
		encode proto reset read value deadline done err network close`)
)
