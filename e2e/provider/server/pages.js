// The pages that a user sees. They replace oidc-provider's own, which load a font from the internet.

/** @param {string} text */
const escapeHtml = (text) => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

/**
 * @param {string} title
 * @param {string} body
 */
const page = (title, body) => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<link rel="icon" href="data:,">
<title>${title}</title>
<body style="font-family: sans-serif; max-width: 30rem; margin: 4rem auto">
<h1>${title}</h1>
${body}
</body>
</html>`;

/** @param {string} action */
export const loginPage = (action) =>
  page(
    "Sign in to the test provider",
    `<form method="post" action="${escapeHtml(action)}">
<label>Any name <input name="login" required autofocus></label>
<button type="submit">Sign in</button>
</form>`,
  );

/** @param {string} form oidc-provider's empty form, whose id is op.logoutForm */
export const logoutPage = (form) =>
  page(
    "Sign out of the test provider",
    `${form}<button type="submit" form="op.logoutForm" name="logout" value="yes" autofocus>Sign out</button>`,
  );

/** @param {string} message */
export const messagePage = (message) => page("Test provider", `<p>${escapeHtml(message)}</p>`);
