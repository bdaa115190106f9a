//go:build !linux

package attach

import (
	"context"
	"net"

	"github.com/leakhunt/leakhunt/internal/read/proc"
)

func (*Client) connect(context.Context) (net.Conn, error) { return nil, proc.ErrUnsupported }
