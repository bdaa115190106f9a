package pipeline

import "sync/atomic"

// A Store is a transactional key-value store: writes wait in a batch until they
// are committed. Only UncommittedBytes may be called from another goroutine.
type Store struct {
	batch            *WriteBatch
	committed        map[uint32][]byte
	uncommittedBytes atomic.Int64
}

func openStore(batchCapacityBytes int) (*Store, error) {
	batch, err := newWriteBatch(batchCapacityBytes)
	if err != nil {
		return nil, err
	}
	return &Store{batch: batch, committed: make(map[uint32][]byte)}, nil
}

// Get returns a key's value, committed or not. It is valid until the next commit.
func (s *Store) Get(key uint32) []byte {
	if value, ok := s.batch.Get(key); ok {
		return value
	}
	return s.committed[key]
}

// Put writes a value, to be committed later.
func (s *Store) Put(key uint32, value []byte) error {
	err := s.batch.Put(key, value)
	s.uncommittedBytes.Store(s.batch.Size())
	return err
}

// Commit applies the batch and empties it.
func (s *Store) Commit() error {
	for key := range s.batch.latest {
		value, _ := s.batch.Get(key)
		s.committed[key] = append(s.committed[key][:0], value...)
	}
	err := s.batch.Clear()
	s.uncommittedBytes.Store(s.batch.Size())
	return err
}

// UncommittedBytes returns the size of the writes since the last commit.
func (s *Store) UncommittedBytes() int64 {
	return s.uncommittedBytes.Load()
}

// Close frees the batch. Writes that were not committed are lost.
func (s *Store) Close() error {
	s.uncommittedBytes.Store(0)
	return s.batch.Close()
}
