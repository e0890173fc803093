# What the reporters for Ruby share. Without the JSON library: loading it before Bundler could pick a wrong version.
module Doggedly
  HERE = File.dirname(__dir__)
  ROOT, ONLY, SELECT = %w[root only select].map { |name| File.read(File.join(HERE, name), encoding: "UTF-8") }
  FILES = ONLY.split("\0")
  TESTS = SELECT.split("\0").map { |test| test.sub(/ #\d+\z/, "") }
  ASSERTION = /ExpectationNotMet|MockExpectation|ExpectationError|Assertion|PendingExampleFixed/

  class << self
    def log(event, fields = {})
      @log ||= File.open(File.join(HERE, "events", Process.pid.to_s), "a").tap { |log| log.sync = true }
      pairs = { event: event }.merge(fields).map { |key, value| "\"#{key}\":#{json(value)}" }
      @log.write("{#{pairs.join(",")}}\n")
    end

    def json(value)
      return (value ? "true" : "false") unless value.is_a?(String)

      text = value.dup.force_encoding("UTF-8").scrub
      "\"#{text.gsub(/["\\\x00-\x1f]/) { |sign| format("\\u%04x", sign.ord) }}\""
    end

    def relative(path)
      File.expand_path(path.to_s).delete_prefix("#{ROOT.chomp}/")
    end

    def failure(error, file)
      trace = Array(error.backtrace).map { |line| line.delete_prefix("#{ROOT.chomp}/") }.grep_v(%r{\A[/<]})
      headline = "#{error.class}: #{error.message.scrub.strip[0, 4000].gsub(/\s*\n\s*/, " ")}"
      broken = error.is_a?(SyntaxError) && error.message.include?(file)
      crashed = !ASSERTION.match?(error.class.name.to_s)
      { status: "failed", message: [headline, *trace.first(6)].join("\n"), crashed: crashed, broken: broken }
    end

    # Loads a test file with the block, unless the job leaves it out. False if it does not load.
    def load_test_file(path)
      file = relative(path)
      yield if FILES.empty? || FILES.include?(file)
      true
    rescue ScriptError, StandardError => error
      warn "#{file}: #{error.message}"
      log("result", failure(error, file).merge(id: file, file: file, unloaded: true))
      false
    end

    def canary
      yield
      log("canary", passed: true)
    rescue Exception # a failed assertion is no StandardError
      nil
    end
  end
end
