export function validateUser(user) {
  const problems = [];
  if (!user.name) problems.push("name is required");
  if (!user.email) problems.push("email is required");
  return problems;
}

export async function createUser(store, user) {
  const problems = validateUser(user);
  if (problems.length > 0) throw new Error(problems.join(", "));
  return store.insert(user);
}

export function publicProfile(user) {
  return { id: user.id, name: user.name };
}
