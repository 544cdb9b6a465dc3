// One process runs every file, so that they share one Sojourn.
import "./options.mjs";
import "./session.mjs";
import "./login.mjs";
import "./whose.mjs";
import "./lists.mjs";
import "./cookie.mjs";
import "./response.mjs";
import "./startup.mjs";
import "./identity.mjs";
import "./lifetime.mjs";
import "./stock.mjs";
import "./sockets.mjs";
import "./moving.mjs";
import "./move-records.mjs";
import "./move-time.mjs";
