// A ledger applies its transfers through hashicorp/raft, with the log in memory.
// Raft trims the log only after a snapshot, and the state machine's Snapshot was
// left unimplemented. The twin's works, and raft calls it every two to four minutes.
package main

import (
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"fieldcases/harness"
)

// balances is the state machine. A command is a payer, a payee, an amount and a memo.
type balances struct {
	cents [256]int64
}

func (b *balances) Apply(entry *raft.Log) any {
	payer, payee, amount := entry.Data[0], entry.Data[1], int64(entry.Data[2])
	b.cents[payer] -= amount
	b.cents[payee] += amount
	return nil
}

func (b *balances) Snapshot() (raft.FSMSnapshot, error) {
	if !harness.Fixed {
		return nil, errors.ErrUnsupported
	}
	return &statement{cents: b.cents}, nil
}

func (b *balances) Restore(from io.ReadCloser) error {
	defer from.Close()
	return json.NewDecoder(from).Decode(&b.cents)
}

type statement struct {
	cents [256]int64
}

func (s *statement) Persist(sink raft.SnapshotSink) error {
	if err := json.NewEncoder(sink).Encode(s.cents); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (*statement) Release() {}

type ledger struct {
	node *raft.Raft
}

func openLedger() *ledger {
	conf := raft.DefaultConfig()
	conf.LocalID, conf.LogLevel = "node-1", "ERROR"
	store := raft.NewInmemStore()
	address, transport := raft.NewInmemTransport("")
	node := harness.Must(raft.NewRaft(conf, &balances{}, store, store, raft.NewInmemSnapshotStore(), transport))
	cluster := raft.Configuration{Servers: []raft.Server{{ID: conf.LocalID, Address: address}}}
	harness.Check(node.BootstrapCluster(cluster).Error())
	<-node.LeaderCh()
	return &ledger{node: node}
}

func encodeTransfer() []byte { return harness.Fill(make([]byte, 2000)) }

func (l *ledger) handleTransfer(int) {
	harness.Check(l.node.Apply(encodeTransfer(), time.Minute).Error())
}

func main() {
	harness.Init()
	harness.Run(150, openLedger().handleTransfer)
}
