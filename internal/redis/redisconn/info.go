package redisconn

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Info is a node's reply to INFO, by field. It is empty if the node refuses INFO.
type Info map[string]string

// NewInfoCmd asks for every section that Info needs.
func NewInfoCmd(ctx context.Context) *redis.StringCmd { return redis.NewStringCmd(ctx, "info") }

// ParseInfo reads the reply to NewInfoCmd.
func ParseInfo(text string) Info {
	info := Info{}
	for line := range strings.Lines(text) {
		if name, value, found := strings.Cut(strings.TrimSpace(line), ":"); found {
			info[name] = value
		}
	}
	return info
}

// ReadInfo asks a node for INFO. A refusal is no error here, since the services' start-up reports it.
func ReadInfo(ctx context.Context, client redis.Cmdable) (Info, error) {
	text, err := client.Info(ctx).Result()
	if IsRefusal(err) {
		return Info{}, nil
	}
	return ParseInfo(text), err
}

// History names the sequence of writes that a node holds. It changes when the node restarts or is
// promoted, which are the times at which it can lack writes that were acknowledged.
func (i Info) History() string {
	run, promotion := i["run_id"], i["master_replid"]
	if strings.Trim(i["master_replid2"], "0") == "" && i["master_replid2"] != "" {
		promotion = "" // the node has not been promoted, and its replication id also changes with its first replica
	}
	return run[:min(16, len(run))] + "/" + promotion[:min(16, len(promotion))]
}

// sameServer reports whether two histories are those of one Redis process.
func sameServer(history, other string) bool {
	run, _, _ := strings.Cut(history, "/")
	return strings.HasPrefix(other, run+"/")
}

// ErrEvicts is for an Inspector to return, if it refuses a node that Evicts.
var ErrEvicts = errors.New("the Redis node evicts keys; set maxmemory-policy to noeviction, or pass --allow-eviction")

// Evicts reports whether the node has a memory limit, and drops keys to stay under it.
func (i Info) Evicts() bool {
	policy := i["maxmemory_policy"]
	return policy != "" && policy != "noeviction" && i["maxmemory"] != "0"
}

// UsedMemory is the bytes that count against maxmemory.
func (i Info) UsedMemory() int64 {
	return i.Number("used_memory") - i.Number("mem_not_counted_for_evict")
}

// UsedShare is the share of maxmemory that is in use, or 0 without a limit.
func (i Info) UsedShare() float64 {
	if limit := i.Number("maxmemory"); limit > 0 {
		return float64(i.UsedMemory()) / float64(limit)
	}
	return 0
}

// Number returns 0 for a field that is left out.
func (i Info) Number(field string) int64 {
	n, _ := strconv.ParseInt(i[field], 10, 64)
	return n
}

// replicas returns the fields of each connected replica, from lines such as
// slave0:ip=10.0.0.2,port=6379,state=online,offset=1234,lag=0.
func (i Info) replicas() (replicas []Info) {
	for n := range i.Number("connected_slaves") {
		if line, listed := i["slave"+strconv.FormatInt(n, 10)]; listed {
			replicas = append(replicas, ParseInfo(strings.NewReplacer(",", "\n", "=", ":").Replace(line)))
		}
	}
	return replicas
}

// replicasFrom counts the connected replicas that have confirmed the writes up to an offset.
func (i Info) replicasFrom(offset int64) (count int64) {
	for _, replica := range i.replicas() {
		if replica["state"] == "online" && replica.Number("offset") >= offset {
			count++
		}
	}
	return count
}
