package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/sojourn-sessions/sojourn/client"
)

// What the examples take from the program around them.
var (
	ctx     = context.Background()
	sojourn *client.Client
	token   string
)

// Log in, validate and log out, against `sojourn dev`.
func Example() {
	sojourn, err := client.New(client.Config{URL: "http://127.0.0.1:8080", APIKey: "dev"})
	if err != nil {
		log.Fatal(err)
	}
	grant, err := sojourn.Create(ctx, client.NewSession{UserID: "alice"})
	if err != nil {
		log.Fatal(err)
	}
	session, err := sojourn.Validate(ctx, grant.Token)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(session.UserID, "is logged in until", session.ExpiresAt)
	if err := sojourn.Logout(ctx, grant.Token); err != nil {
		log.Fatal(err)
	}
}

func ExampleClient_Validate() {
	switch session, err := sojourn.Validate(ctx, token); {
	case errors.Is(err, client.ErrSessionNotFound):
		fmt.Println("show the login page")
	case err != nil:
		fmt.Println("answer 503, and keep the cookie")
	case session.UserID == "":
		fmt.Println("an anonymous visitor")
	default:
		fmt.Println("hello,", session.UserID)
	}
}

// Change a value that depends on the old one, without losing a parallel change.
func ExampleClient_Patch() {
	for {
		session, err := sojourn.Validate(ctx, token)
		if err != nil {
			log.Fatal(err)
		}
		var visits int
		if _, err := session.Attributes.Get("visits", &visits); err != nil {
			log.Fatal(err)
		}
		patch := client.Patch{Attributes: map[string]any{"visits": visits + 1}, IfVersion: session.Version}
		if _, err = sojourn.Patch(ctx, token, patch); err == nil {
			return
		} else if !errors.Is(err, client.ErrVersionMismatch) {
			log.Fatal(err)
		}
	}
}

func ExampleAttributes_Get() {
	attributes := client.Attributes{"order": []byte(`9007199254740993`)}
	var order int64
	found, err := attributes.Get("order", &order)
	fmt.Println(order, found, err)
	// Output: 9007199254740993 true <nil>
}

func ExampleClient_UserSessions() {
	for session, err := range sojourn.UserSessions(ctx, "alice") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(session.Client.UserAgent, session.LastSeenAt)
	}
}

func ExampleClient_LockUser() {
	revoked, err := sojourn.LockUser(ctx, "alice", "password reset", 15*time.Minute)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("ended", revoked, "sessions")
}

func ExampleClient_WithRemark() {
	support := sojourn.WithRemark("ann@example.com", "ticket 4711")
	if _, err := support.EraseUser(ctx, "alice"); err != nil {
		log.Fatal(err)
	}
}

func ExampleClient_UserHistory() {
	history, err := sojourn.UserHistory(ctx, "alice", client.HistoryQuery{NewestFirst: true, Limit: 20})
	if err != nil {
		log.Fatal(err)
	}
	for _, event := range history.Events {
		fmt.Println(event.Time, event.Type, event.Data.Reason, event.Data.Operator, event.Data.Note)
	}
	fmt.Println("nothing is missing since", history.CompleteSince)
}

// See the final state of every session that expires.
func ExampleClient_Consume() {
	expiries := client.NewSubscription{Types: []string{client.SessionExpired}}
	if _, err := sojourn.PutSubscription(ctx, "carts", expiries); err != nil {
		log.Fatal(err)
	}
	for batch, err := range sojourn.Consume(ctx, "carts", 100) {
		if err != nil {
			log.Print(err)
			continue // the loop ends by itself if the error will not pass
		}
		if batch.Lost > 0 {
			log.Printf("%d events were dropped unread", batch.Lost)
		}
		for _, event := range batch.Events {
			if final := event.Data.Session; final != nil && !final.Spare {
				fmt.Printf("%s left the cart %s\n", final.UserID, final.Attributes["cart"])
			}
		}
	}
}

// Learn at once when one of a user's sessions ends, as to close its WebSocket.
func ExampleClient_Stream() {
	endings := client.StreamFilter{UserID: "alice", Types: []string{client.SessionRevoked, client.SessionExpired}}
	stream, err := sojourn.Stream(ctx, endings)
	if err != nil {
		log.Fatal(err)
	}
	defer stream.Close()
	// Validate the session here: an ending from now on cannot be missed.
	for event, err := range stream.Events() {
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Println(event.Data.SessionID, "ended:", event.Data.Reason)
	}
}
