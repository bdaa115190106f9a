package snapshot

// Descriptors counts a process's open file descriptors. A zero Open or Limit is unknown.
type Descriptors struct {
	Open int64 `json:"open,omitempty"`
	// Limit is the soft limit, at which opening one more fails.
	Limit int64 `json:"limit,omitempty"`
	// Pipes, Sockets and Files are parts of Open. Of a great many, they are estimates.
	Pipes   int64 `json:"pipes,omitempty"`
	Sockets int64 `json:"sockets,omitempty"`
	Files   int64 `json:"files,omitempty"`
}
