package spring

// Kind is a kind of fault.
type Kind string

// A repository's faults: those that Fix removes, then those that only the application can fix.
const (
	DeadID          Kind = "dead_id"
	DeadIndexMember Kind = "dead_index_member"
	OrphanHelper    Kind = "orphan_idx"
	HalfEntity      Kind = "half_entity"
	PossibleHalf    Kind = "possible_half"
	NoTTL           Kind = "no_ttl"
	Unindexed       Kind = "unindexed"
)

// Spring Session's faults. Fix removes all but the last.
const (
	DeadPrincipalMember Kind = "dead_principal_member"
	DeadExpiration      Kind = "dead_expiration"
	OrphanSessionKey    Kind = "orphan_session_key"
	PartialSession      Kind = "partial_session"
	SessionNoTTL        Kind = "session_no_ttl"
)

// Finding counts the faults of one kind.
type Finding struct {
	Kind        Kind   `json:"kind"`
	Description string `json:"description"`
	Fixable     bool   `json:"fixable"`
	Found       int    `json:"found"`
	Removed     int    `json:"removed"`
	// Bytes estimates the memory that removing all that was found gives back.
	Bytes int64 `json:"reclaimableBytes"`
}

// Report is the outcome of an audit.
type Report struct {
	Keyspace string `json:"keyspace"`
	// Keys counts the hashes and sets that are named like the keyspace's, and Spring Session's sorted set.
	Keys     int      `json:"keys"`
	Entities int      `json:"entities"`
	Indexes  []string `json:"indexes"`
	// SpringSession is true if the keyspace is a namespace of Spring Session's. Sessions counts its whole hashes.
	SpringSession bool `json:"springSession"`
	Sessions      int  `json:"sessions"`
	// Unrecognised counts those of Keys that nothing showed to be Spring's.
	Unrecognised int       `json:"unrecognised"`
	Findings     []Finding `json:"findings"`
	// Restored counts removals that were undone because the entity came back.
	Restored int `json:"restored"`
	// BytesEstimated is false if Redis refuses MEMORY USAGE. Each finding's Bytes is then zero.
	BytesEstimated bool `json:"bytesEstimated"`
	// Problems says what the audit could not judge or would not do, each with its remedy.
	// An audit with a problem is no success, however few findings are left.
	Problems []string `json:"problems"`
}

func newReport(keyspace string) Report {
	return Report{Keyspace: keyspace, Indexes: []string{}, Problems: []string{}, Findings: []Finding{
		{Kind: DeadID, Description: "Dead ids in the id set", Fixable: true},
		{Kind: DeadIndexMember, Description: "Dead ids in index sets", Fixable: true},
		{Kind: OrphanHelper, Description: ":idx keys without an entity", Fixable: true},
		{Kind: HalfEntity, Description: "Half entities, written after a delete", Fixable: true},
		{Kind: PossibleHalf, Description: "Possible halves, which may be alive"},
		{Kind: NoTTL, Description: "Entities that never expire"},
		{Kind: Unindexed, Description: "Entities missing from an index"},
	}}
}

func sessionFindings() []Finding {
	return []Finding{
		{Kind: DeadPrincipalMember, Description: "Dead sessions in principal indexes", Fixable: true},
		{Kind: DeadExpiration, Description: "Dead sessions in expiration sets", Fixable: true},
		{Kind: OrphanSessionKey, Description: "Lasting keys of dead sessions", Fixable: true},
		{Kind: PartialSession, Description: "Partial sessions, without creationTime", Fixable: true},
		{Kind: SessionNoTTL, Description: "Keys of sessions that never expire"},
	}
}

// Finding returns the counts of one kind, or nil if the keyspace cannot have that kind.
func (r Report) Finding(kind Kind) *Finding {
	for i := range r.Findings {
		if r.Findings[i].Kind == kind {
			return &r.Findings[i]
		}
	}
	return nil
}

// Found is the number of faults of all kinds.
func (r Report) Found() (found int) {
	for _, f := range r.Findings {
		found += f.Found
	}
	return found
}

// Left is the number of faults that were found and not removed.
func (r Report) Left() (left int) {
	for _, f := range r.Findings {
		left += f.Found - f.Removed
	}
	return left
}
