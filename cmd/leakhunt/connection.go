package main

import (
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/leakhunt/leakhunt/internal/read/endpoint"
)

// largestMaxReply is more than fits in memory, and keeps the limits that are
// derived from it clear of overflow.
const largestMaxReply = 1 << 40

var headerForm = regexp.MustCompile(`^([\w.-]+):\s*([^[:cntrl:]]*)$`)

// connectionFlags say how to reach a server over HTTP.
type connectionFlags struct {
	access   endpoint.Access
	headers  []string
	maxReply sizeFlag
}

func (c *connectionFlags) addFlags(cmd *cobra.Command, timeout time.Duration) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&c.headers, "header", "H", nil, "send `'NAME: VALUE'` with every request; repeatable")
	flags.StringVarP(&c.access.User, "user", "u", "", "log in as `NAME:PASSWORD`, with basic authentication")
	flags.StringVar(&c.access.Token, "token", "", "send `TOKEN` as a bearer token")
	flags.StringVar(&c.access.CAFile, "cacert", "", "trust the certificate authorities in the PEM `FILE`")
	flags.StringVar(&c.access.CertFile, "cert", "", "present the client certificate in the PEM `FILE`")
	flags.StringVar(&c.access.KeyFile, "key", "", "read the client certificate's key from the PEM `FILE`")
	flags.BoolVar(&c.access.Insecure, "insecure", false, "do not check the server's certificate")
	flags.StringVar(&c.access.Socket, "unix-socket", "", "connect to the socket at `PATH` instead of the URL's host")
	flags.DurationVar(&c.access.Timeout, "timeout", timeout, "longest time for one request")
	c.maxReply = sizeFlag{bytes: endpoint.DefaultMaxReplyBytes, set: true}
	flags.Var(&c.maxReply, "max-reply", "refuse a reply longer than SIZE")
}

// parse quotes no value in its errors, since it may be a secret.
func (c *connectionFlags) parse() (endpoint.Access, error) {
	access := c.access
	switch {
	case access.Timeout <= 0, c.maxReply.bytes <= 0:
		return access, usageErrorf("--timeout and --max-reply must be above 0")
	case access.KeyFile != "" && access.CertFile == "":
		return access, usageErrorf("--key needs --cert")
	case access.User != "" && access.Token != "":
		return access, usageErrorf("give --user or --token, not both")
	}
	access.Header, access.MaxReplyBytes = http.Header{}, min(c.maxReply.bytes, largestMaxReply)
	for i, header := range c.headers {
		parts := headerForm.FindStringSubmatch(strings.TrimSpace(header))
		if parts == nil {
			return access, usageErrorf("--header number %d is not of the form 'Name: value'", i+1)
		}
		access.Header.Add(parts[1], parts[2])
	}
	return access, nil
}
