package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

// maxNameBytes bounds an address and a user name. A longer one is left out, since a part of it would name someone else.
const maxNameBytes = 256

// profile is what the provider says about a user. Each refresh replaces it.
type profile struct {
	Email           string    `json:"e,omitempty"` // verified
	UnverifiedEmail string    `json:"x,omitempty"` // only for pages
	Username        string    `json:"u,omitempty"`
	Groups          groupList `json:"g,omitempty"`
	GroupsWithheld  bool      `json:"w,omitzero"` // the provider sent a pointer in their place
	FromUserinfo    bool      `json:"i,omitzero"` // that endpoint has answered
}

// claims is the content of an ID token, or the answer of the userinfo endpoint.
type claims map[string]any

func (c claims) text(name string) string {
	text, _ := c[name].(string)
	return text
}

func (c claims) isTrue(name string) bool { return c[name] == true || c[name] == "true" }

// time is zero if the claim is missing.
func (c claims) time(name string) session.Time {
	seconds, _ := c[name].(float64)
	return session.Time(min(max(seconds, 0), 1e12)) * 1000
}

// find follows the dots in a name such as realm_access.roles, unless a claim has that very name.
func (c claims) find(name string) any {
	if value, ok := c[name]; ok {
		return value
	}
	for i, letter := range name {
		if inner, ok := c[name[:i]].(map[string]any); ok && letter == '.' {
			return claims(inner).find(name[i+1:])
		}
	}
	return nil
}

// list returns the texts of a claim that is a list or one value.
func (c claims) list(name string) (texts []string) {
	found := c.find(name)
	values, isList := found.([]any)
	if !isList {
		values = []any{found}
	}
	seen := map[string]bool{"": true}
	for _, value := range values {
		text, _ := value.(string)
		if number, ok := value.(float64); ok && number < 1<<53 && number > -1<<53 { // a larger one has been rounded
			written, _ := json.Marshal(number)
			text = string(written)
		}
		if !seen[text] {
			seen[text] = true
			texts = append(texts, text)
		}
	}
	return texts
}

// hasVerifiedEmail reports whether the provider vouches that the address is the user's today.
func (c claims) hasVerifiedEmail(issuer string) bool {
	if issuer == googleIssuer {
		// Anyone can make a Google account with a work address, and keep it after leaving. Only a company's own accounts have hd.
		return c.isTrue("email_verified") && (c.text("hd") != "" || strings.HasSuffix(c.text("email"), "@gmail.com"))
	}
	if c["email_verified"] == nil {
		return c.isTrue("xms_edov") // Entra's name for it
	}
	return c.isTrue("email_verified")
}

// profileOf takes each part from the first source that has it.
func profileOf(issuer, groupsClaim string, sources ...claims) (p profile) {
	hasGroups := false
	for _, c := range sources {
		if email := c.text("email"); p.Email == "" && email != "" && len(email) <= maxNameBytes {
			p.UnverifiedEmail = email
			if c.hasVerifiedEmail(issuer) {
				p.Email, p.UnverifiedEmail = email, ""
			}
		}
		if name := c.text("preferred_username"); len(name) <= maxNameBytes {
			p.Username = cmp.Or(p.Username, name)
		}
		if !hasGroups && c.find(groupsClaim) != nil {
			hasGroups = true
			p.Groups, p.GroupsWithheld = groupListOf(c.list(groupsClaim)), false
		} else if !hasGroups && (c.find("_claim_names."+groupsClaim) != nil || c.isTrue("hasgroups")) {
			p.GroupsWithheld = true
		}
	}
	return p
}

func idTokenOf(answer *oauth2.Token) string {
	token, _ := answer.Extra("id_token").(string)
	return token
}

// verifyIDToken checks the signature, the issuer, the audience and the expiry.
func (p *provider) verifyIDToken(ctx context.Context, token string) (c claims, _ error) {
	verified, err := p.verifier.Verify(ctx, token)
	if err == nil {
		err = verified.Claims(&c)
	}
	if err != nil {
		return nil, fmt.Errorf("the ID token is not valid: %.200w", err)
	}
	if party := c.text("azp"); party != p.oauth.ClientID && (party != "" || len(verified.Audience) > 1) {
		return nil, errors.New("the ID token was issued to another client")
	}
	return c, nil
}

// readProfile asks the userinfo endpoint for what the ID token lacks. idToken is nil if a refresh gave none.
// Unless that endpoint is known to be needed, its refusal is no error: some providers never accept their own access tokens there.
func (p *provider) readProfile(ctx context.Context, answer *oauth2.Token, subject string, idToken claims, isNeeded bool) (profile, error) {
	found := profileOf(p.issuer, p.groupsClaim, idToken)
	isComplete := found.Email != "" && idToken.find(p.groupsClaim) != nil
	if isComplete || p.discovered.UserInfoEndpoint() == "" {
		return found, nil
	}
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, auth.DocumentClient), documentTimeout)
	defer cancel()
	var more claims
	info, err := p.discovered.UserInfo(ctx, oauth2.StaticTokenSource(answer))
	switch {
	case errors.Is(err, auth.ErrOutage), err != nil && isNeeded:
		return profile{}, fmt.Errorf("the userinfo endpoint failed: %.200w", err)
	case err != nil:
		return found, nil
	case info.Subject != subject || info.Claims(&more) != nil:
		return profile{}, errors.New("the userinfo endpoint described another user")
	}
	found = profileOf(p.issuer, p.groupsClaim, idToken, more)
	found.FromUserinfo = true
	return found, nil
}

// authMethods returns those of the amr claim that a session can record.
func (c claims) authMethods() []string {
	methods := slices.DeleteFunc(c.list("amr"), func(method string) bool { return session.ValidateName(method) != nil })
	return methods[:min(len(methods), session.MaxAuthMethods)]
}
