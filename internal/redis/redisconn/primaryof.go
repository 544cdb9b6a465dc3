package redisconn

import "context"

// PrimaryOf returns the address of the primary that is believed to hold key.
func (c *Conn) PrimaryOf(ctx context.Context, key string) (string, error) {
	client, err := c.primaryFor(ctx, key)
	if err != nil {
		return "", err
	}
	return client.Options().Addr, nil
}
