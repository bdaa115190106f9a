// Package storm is a small server whose leak comes in bursts, and is over when anyone looks. Clients join
// a hub and leave it; in a reconnect storm many hang up before they have said hello.
//
// It is an ordinary application, and knows nothing of how it is examined.
package storm

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/leakhunt/leakhunt/internal/base/await"
)

// Two storms of 600 clients leave about 40 MiB behind.
const (
	storms, stormClients = 2, 600
	calm                 = 5 * time.Second
	bufferBytes          = 32 << 10
	// visitInterval is the time between the clients that behave.
	visitInterval = 50 * time.Millisecond
)

// A Session is one client's connection.
type Session struct {
	opened time.Time
	conn   net.Conn
	reader *bufio.Reader
}

// A Hub keeps the sessions of the clients that are connected.
type Hub struct {
	listener net.Listener
	fixed    bool

	mu       sync.Mutex
	sessions map[*Session]bool
}

// Listen takes a free port on loopback, and accepts clients until ctx ends.
func Listen(ctx context.Context, fixed bool) (*Hub, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen on loopback: %w", err)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	h := &Hub{listener: listener, fixed: fixed, sessions: map[*Session]bool{}}
	go h.accept()
	return h, nil
}

func (h *Hub) accept() {
	for {
		conn, err := h.listener.Accept()
		if err != nil {
			return
		}
		go h.serve(conn)
	}
}

func (h *Hub) serve(conn net.Conn) {
	defer conn.Close()
	s := &Session{time.Now(), conn, bufio.NewReaderSize(conn, bufferBytes)}
	h.join(s)
	if _, err := s.reader.ReadString('\n'); err != nil && !h.fixed {
		return // the fault: this way out skips leave
	}
	h.leave(s)
}

func (h *Hub) join(s *Session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sessions[s] = true
}

func (h *Hub) leave(s *Session) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.sessions, s)
}

// visit connects, says something, and waits for the hub to hang up.
func (h *Hub) visit(greeting string) error {
	conn, err := net.Dial("tcp", h.listener.Addr().String())
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, greeting); err != nil {
		return err
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.CloseWrite() // the hub may have hung up first
	}
	_, err = io.Copy(io.Discard, conn)
	return err
}

// Storm returns when the storms are over.
func (h *Hub) Storm(ctx context.Context) error {
	for i := range storms * stormClients {
		if i > 0 && i%stormClients == 0 {
			if err := await.Time(ctx, calm); err != nil {
				return err
			}
		}
		if err := h.visit(""); err != nil {
			return err
		}
	}
	return nil
}

// Run sends clients that behave, until ctx ends.
func (h *Hub) Run(ctx context.Context) error {
	for await.Time(ctx, visitInterval) == nil {
		if err := h.visit("hello\n"); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}
