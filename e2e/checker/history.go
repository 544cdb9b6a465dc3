package checker

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// Record is one operation as its client saw it.
type Record struct {
	User         string // as stored: format.InRealm
	Client       int
	Call, Return time.Time
	Input        Input
	Output       Output
}

// latestEffect returns the time after which the operation has no effect.
func (r Record) latestEffect() time.Time {
	if r.Output.Unknown() {
		return r.Return.Add(patience)
	}
	return r.Return
}

// history is all that happened to one user.
type history struct {
	realm    realm
	userID   string
	number   int
	browser  bool     // the user logs in by the browser's protocol
	erasable bool     // the user's clients erase the user now and then
	twin     *history // the user with the same id in the other realm, if there is one
	visits   int

	mu            sync.Mutex
	records       []Record
	tokens        []string // in the order that clients got them
	repeatables   []Input  // the requests that may be repeated later, in the order that they were first sent
	visitors      []*visitor
	unknownWrites int
}

// name is the user's id as the store knows it, which no other realm shares.
func (h *history) name() string { return format.InRealm(h.realm.name, h.userID) }

// rejects reports whether the user's policy refuses a login at the limit.
func (h *history) rejects() bool { return h.number%3 == 0 }

func (h *history) retired() bool { return h.visits == visitsPerUser || h.hasManyUnknowns() }

func (h *history) hasManyUnknowns() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.unknownWrites >= unknownWritesPerUser
}

func (h *history) add(r Record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.records = append(h.records, r)
	if r.Output.Token != "" && !slices.Contains(h.tokens, r.Output.Token) {
		h.tokens = append(h.tokens, r.Output.Token)
	}
	if r.Output.Unknown() && r.Input.Kind.changesState() {
		h.unknownWrites++
	}
}

// known returns what the user's clients can pick from.
func (h *history) known() (tokens []string, repeatables []Input) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.tokens, h.repeatables
}

// visitOf returns the visit of a read that a token opened a session for, if there has been one.
func (h *history) visitOf(token string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.records {
		if r.Input.Kind == Read && r.Input.Token == token && r.Output.Status == http.StatusOK {
			return r.Output.Visit
		}
	}
	return ""
}

// offer lets the user's other clients repeat a request.
func (h *history) offer(in Input) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.repeatables = append(h.repeatables, in)
}

// searchLimit ends a search that would not. Reaching it is a failure, not a pass.
const searchLimit = time.Minute

var errNoVerdict = errors.New("no verdict")

// Violation is a user's history that no sequential order explains.
type Violation struct {
	User    string
	model   Model
	records []Record
}

func (v *Violation) Error() string {
	return fmt.Sprintf("the history of %q is not linearizable", v.User)
}

// Draw writes Porcupine's picture of the history to a new temporary file, and returns its name.
func (v *Violation) Draw() (string, error) {
	file, err := os.CreateTemp("", "sojourn-history-*.html")
	if err != nil {
		return "", err
	}
	_, info := porcupine.CheckOperationsVerbose(v.model.porcupine(), operations(v.records, usefulAttempts(v.records)), searchLimit)
	if err := porcupine.Visualize(v.model.porcupine(), info, file); err != nil {
		_ = file.Close()
		return "", err
	}
	return file.Name(), file.Close()
}

// check returns a *Violation unless the model explains one user's records.
func (m Model) check(userID string, records []Record, limit time.Duration) error {
	// Few histories need two unanswered attempts of one request to take effect, and the search is far shorter without them.
	result := porcupine.CheckOperationsTimeout(m.porcupine(), operations(records, 1), limit)
	if attempts := usefulAttempts(records); result == porcupine.Illegal && attempts > 1 {
		result = porcupine.CheckOperationsTimeout(m.porcupine(), operations(records, attempts), limit)
	}
	switch result {
	case porcupine.Ok:
		return nil
	case porcupine.Illegal:
		return &Violation{User: userID, model: m, records: records}
	default:
		return fmt.Errorf("%w on the history of %q within %s", errNoVerdict, userID, limit)
	}
}
