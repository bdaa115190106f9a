package saved

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"regexp"
	"slices"

	"github.com/leakhunt/leakhunt/internal/snapshot/snapfile/internal/bounds"
)

const (
	// mostRedirects is curl's own bound.
	mostRedirects = 50
	// mostHeadBytes is net/http's own bound for a server.
	mostHeadBytes = http.DefaultMaxHeaderBytes
)

var (
	// curl writes "HTTP/2 200", where net/http asks for a minor version.
	shortVersion = regexp.MustCompile(`^HTTP/\d `)
	chunkSize    = regexp.MustCompile(`^[[:xdigit:]]{1,16}\r\n`)
)

// replyBody returns the body of a saved HTTP reply, after any redirects. Other
// data is returned as it is.
func replyBody(data []byte) ([]byte, error) {
	last := &http.Response{StatusCode: http.StatusOK}
	for range mostRedirects {
		reply, rest := cutReply(data) //nolint:bodyclose // it is in memory
		if reply == nil {
			break
		}
		last, data = reply, rest
	}
	if last.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%w but a saved HTTP reply with status %d; check the URL and credentials, "+
			"and save it again with curl -fL -o FILE", bounds.ErrNotProfile, last.StatusCode)
	}
	// curl keeps the header although it joins the chunks; nc and curl --raw do not join them.
	if !slices.Contains(last.TransferEncoding, "chunked") || !chunkSize.Match(data) {
		return data, nil
	}
	body, err := io.ReadAll(httputil.NewChunkedReader(bytes.NewReader(data)))
	if err != nil {
		return nil, bounds.ErrCut
	}
	return body, nil
}

// cutReply returns the head of the reply that data starts with, or nil. It leaves
// the body unread, since what curl saves no longer has the length that the head gives.
func cutReply(data []byte) (reply *http.Response, rest []byte) {
	if !bytes.HasPrefix(data, []byte("HTTP/")) {
		return nil, data
	}
	head := data[:min(len(data), mostHeadBytes)]
	source := bytes.NewReader(shortVersion.ReplaceAllLiteral(head, []byte("HTTP/2.0 ")))
	buffered := bufio.NewReader(source)
	reply, err := http.ReadResponse(buffered, nil)
	if err != nil {
		return nil, data
	}
	return reply, data[len(head)-source.Len()-buffered.Buffered():]
}
