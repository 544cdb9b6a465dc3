// A receiver for Sojourn's webhooks. It needs: npm install express standardwebhooks
// A plain express.json() ignores this content type, and the signature covers the exact bytes.
// So the route has its own parser, which checks the signature before it parses.
import express from "express";
import { Webhook } from "standardwebhooks";

const webhook = new Webhook(process.env.WEBHOOK_SECRET);
const sojournEvent = express.json({
  type: "application/cloudevents+json",
  limit: "1mb", // leaves room for the largest attributes
  verify: (req, res, bytes) => webhook.verify(bytes, req.headers), // a bad signature is a 403
});

const app = express();
app.use(express.json()); // for your other routes
app.post("/hooks/sojourn", sojournEvent, (req, res) => {
  if (!req.is("application/cloudevents+json")) return res.sendStatus(415); // only that type was verified
  console.log(req.body.type, req.body.id);
  res.sendStatus(204);
});
app.listen(process.env.PORT, process.env.HOST);
