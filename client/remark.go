package client

import "net/url"

// WithRemark returns a client that says which person asks for a change, and why. Its revocations, locks, unlocks,
// erasures and [Client.CancelImport] send both texts, and their events repeat them. No other call does, not even
// [Client.Logout]. Either text may be empty. An operator is one line of up to 255 characters, and a note has up to 1,024.
//
// The new client shares the connections of c, which stays as it is.
func (c *Client) WithRemark(operator, note string) *Client {
	remarked := *c
	remarked.remark = url.Values{}
	if operator != "" {
		remarked.remark.Set("operator", operator)
	}
	if note != "" {
		remarked.remark.Set("note", note)
	}
	return &remarked
}
