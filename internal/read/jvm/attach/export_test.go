package attach

// Impatient returns a client of the same JVM that does not wait for it to start.
func (c *Client) Impatient() *Client { return &Client{process: c.process} }
