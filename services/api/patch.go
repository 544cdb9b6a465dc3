package api

import (
	"strconv"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
)

const patchExample = `{"attributes": {"cart": [1, 2, 3], "coupon": null}}`

type patchRequest struct {
	Attributes         *session.Attributes `json:"attributes,omitempty" doc:"The keys to set; null removes one. The merge is shallow: an object replaces the whole value of its key. At most 64 KiB, 256 keys and 32 levels after merging."`
	IdleTimeoutSeconds jsonInt             `json:"idleTimeoutSeconds,omitempty" minimum:"1" maximum:"34560000" doc:"The session's new idle timeout, up to the longest that its policy allows. The absolute deadline never moves."`
}

func (r *patchRequest) change(condition IfMatch) (store.Change, error) {
	change := store.Change{Attributes: or(r.Attributes, ""), IdleTimeoutSeconds: int(r.IdleTimeoutSeconds), Versions: condition.versions()}
	if r.Attributes == nil && r.IdleTimeoutSeconds == 0 {
		return change, session.Errorf(session.ErrInvalid, "body: a patch needs attributes, idleTimeoutSeconds or both")
	}
	return change, change.Attributes.Validate()
}

// IfMatch is the input that makes a patch conditional.
type IfMatch struct {
	Tags string `header:"If-Match" doc:"An ETag of the session, such as \"1\". The patch is refused if the version has moved on."`
}

// versions returns the acceptable versions, or nil for any. It overlooks missing quotes, and the
// W/ that a compressing proxy adds.
func (in IfMatch) versions() []int64 {
	if in.Tags == "" || in.Tags == "*" {
		return nil
	}
	versions := []int64{}
	for tag := range strings.SplitSeq(in.Tags, ",") {
		tag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`)
		if version, err := strconv.ParseInt(tag, 10, 64); err == nil {
			versions = append(versions, version)
		}
	}
	return versions
}
