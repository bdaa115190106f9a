package profile

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
)

var (
	httpStatus    = regexp.MustCompile(`^HTTP/[\d.]+ (\d{3})`)
	chunkedHeader = regexp.MustCompile(`(?i)^transfer-encoding: *chunked`)
	chunkSize     = regexp.MustCompile(`^([[:xdigit:]]{1,16})\r\n`)
)

// skipHTTPHeaders returns the body of what curl -i saved, after any redirects.
func skipHTTPHeaders(data []byte) ([]byte, error) {
	status, chunked := "200", false
	for range 50 { // curl's own bound on redirects
		match := httpStatus.FindSubmatch(data)
		if match == nil {
			break
		}
		status, chunked = string(match[1]), false
		for line := range bytes.Lines(data) {
			chunked = chunked || chunkedHeader.Match(line)
			if data = data[len(line):]; len(bytes.TrimSpace(line)) == 0 {
				break
			}
		}
	}
	if status[0] != '2' {
		return nil, fmt.Errorf("%w but a saved HTTP reply with status %s; check the URL and credentials, and save it again with curl -fL -o FILE", ErrNotProfile, status)
	}
	// curl keeps the header although it joins the chunks; nc and curl --raw do not join them.
	if chunked && chunkSize.Match(data) {
		return joinChunks(data)
	}
	return data, nil
}

func joinChunks(data []byte) (body []byte, _ error) {
	for {
		match := chunkSize.FindSubmatch(data)
		if match == nil {
			return nil, errCut
		}
		size, _ := strconv.ParseUint(string(match[1]), 16, 64) // the pattern admits no other text
		if data = data[len(match[0]):]; size == 0 {
			return body, nil
		}
		if size > uint64(len(data)) {
			return nil, errCut
		}
		body, data = append(body, data[:size]...), bytes.TrimPrefix(data[size:], []byte("\r\n"))
	}
}
