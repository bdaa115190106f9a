// Package saved undoes what happens to a file on its way from a server to a
// disk: compression, an HTTP reply around it, and a shell's encoding.
package saved

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/leakhunt/leakhunt/internal/base/unpack"
)

// Content returns the profile in r, without what it was wrapped in.
func Content(r io.Reader, maxBytes int64) ([]byte, error) {
	data, err := ReadAll(r, maxBytes)
	if err != nil {
		return nil, err
	}
	body, err := replyBody(data)
	if err != nil {
		return nil, err
	}
	if body = skipToGzip(body); len(body) < len(data) {
		return ReadAll(bytes.NewReader(body), maxBytes)
	}
	return data, nil
}

// skipToGzip drops lines of text before a gzipped profile, such as kubectl's
// "Defaulted container".
func skipToGzip(data []byte) []byte {
	if i := bytes.Index(data[:min(len(data), 64<<10)], []byte("\n"+unpack.GzipMagic)); i >= 0 && !IsBinary(data[:i]) {
		return data[i+1:]
	}
	return data
}

// IsBinary looks for the control characters that no terminal writes.
func IsBinary(data []byte) bool {
	return slices.ContainsFunc(data[:min(len(data), 4096)], func(b byte) bool { return b < '\a' || b > '\r' && b < 0x1a })
}

// UTF8 decodes data as its byte order mark says. Without one, it is UTF-8 already.
func UTF8(data []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return decoded, err
}

// plainSpaces undoes line ends (a terminal's are CR CR LF), a browser's no-break
// spaces, and DOS's end of file.
var plainSpaces = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\u00a0", " ", "\x1a", "")

// escapeSequence matches ECMA-48's control sequences, command strings and short escapes. One without an end
// stops with its line. No terminal library is used, since leaktest would bring it into users' tests.
var escapeSequence = regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]?|[\]PX^_][^\a\x1b\n]*\a?|[ -/]*[0-~]?)`)

// Text returns data as the program printed it, before an editor, a browser or a terminal had it.
func Text(data []byte) (string, error) {
	decoded, err := UTF8(data)
	if err != nil {
		return "", err
	}
	if isMangled(data, decoded) {
		return "", errors.New("this binary profile was saved as text, as PowerShell's > does, and cannot be repaired; " +
			"save it again with curl.exe -o FILE URL or Invoke-WebRequest -OutFile FILE URL")
	}
	text := plainSpaces.Replace(string(decoded))
	if strings.Contains(text, "\x1b") {
		text = escapeSequence.ReplaceAllString(text, "")
	}
	return text, nil
}

// isMangled recognises gzip's first bytes with the second one re-encoded, and
// any binary data that was given a byte order mark.
func isMangled(data, decoded []byte) bool {
	head, marked := decoded[:min(len(decoded), 5)], !bytes.Equal(data, decoded)
	return bytes.HasPrefix(head, []byte{0x1f}) && bytes.IndexByte(head, 8) > 1 || marked && IsBinary(decoded)
}
