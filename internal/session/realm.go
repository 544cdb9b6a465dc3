package session

// A realm is one set of users. No token, user, lock, attribute or event crosses from one to another.
const (
	DefaultRealm = "default"
	// AllRealms is no realm's name. Only a webhook and `sojourn revoke --everyone` can ask for it.
	AllRealms = "*"
)

// Caller is whoever asks the store for something.
type Caller struct {
	Name  string // events record it as their actor, and a new session as its application
	Realm string
	Remark
}

// ValidateRealm checks the name of a realm.
func ValidateRealm(realm string) error {
	if !namePattern.MatchString(realm) {
		return Errorf(ErrInvalid, "a realm is "+nameRule)
	}
	return nil
}
