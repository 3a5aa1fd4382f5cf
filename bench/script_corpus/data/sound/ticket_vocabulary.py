"""Find the words that set each support ticket apart."""

from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer

TICKETS = [
    "invoice missing from the billing page, please resend the invoice",
    "password reset link expired before the password was changed",
    "export to spreadsheet hangs, the export never finishes",
    "billing charged twice, refund wanted, refund still pending",
]

vectorizer = TfidfVectorizer(stop_words="english")
weights = vectorizer.fit_transform(TICKETS)
words = vectorizer.get_feature_names_out()
keywords = {words[row.argmax()] for row in weights.toarray()}
print("shape:", weights.shape, "non-zero:", weights.nnz)
print("keywords:", keywords)
print("ignored:", ", ".join(set(TICKETS[0].split()) & vectorizer.get_stop_words()))
Path("keywords.txt").write_text("\n".join(keywords) + "\n")
