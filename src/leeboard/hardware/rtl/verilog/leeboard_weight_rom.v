// A `leeboard_cyclic_rom` whose FILE has ROW_WORDS words a line, the first lowest. If that is more
// than one, `data` follows `read` by two cycles.
//
// A memory that is deeper than its blocks needs a multiplexer between them. Left to synthesis, that
// comes straight after the blocks, which are slow. Here it comes after a register.
module leeboard_weight_rom #(
    parameter integer WIDTH     = 8,
    parameter integer WORDS     = 2,
    parameter integer ROW_WORDS = 1,
    parameter         RAM_STYLE = "auto",
    parameter         FILE      = ""
) (
    input  wire             clk,
    input  wire             rst,
    input  wire             read,
    output wire [WIDTH-1:0] data
);
  genvar w;
  generate
    if (ROW_WORDS == 1) begin : by_words
      leeboard_cyclic_rom #(.WIDTH(WIDTH), .WORDS(WORDS), .RAM_STYLE(RAM_STYLE), .FILE(FILE)) memory (
          .clk(clk), .rst(rst), .read(read), .data(data));
    end else begin : by_rows
      localparam integer ROWS = (WORDS - 1) / ROW_WORDS + 1;
      localparam integer LAST = ROW_WORDS - 1;
      localparam integer PLACE_BITS = $clog2(ROW_WORDS);
      wire [(ROWS > 1 ? $clog2(ROWS) : 1)-1:0] address;
      wire [PLACE_BITS-1:0] place, late_place;
      wire [ROW_WORDS*WIDTH-1:0] stored;
      reg [ROW_WORDS*WIDTH-1:0] row;
      wire [WIDTH-1:0] parts[0:ROW_WORDS-1];
      wire last_word;
      wire restart = rst || (read && last_word);

      leeboard_counter #(.COUNT(WORDS)) words (.clk(clk), .rst(rst), .step(read), .last(last_word));
      leeboard_pointer #(.WORDS(ROW_WORDS)) places (
          .clk(clk), .rst(restart), .step(read), .address(place));
      leeboard_pointer #(.WORDS(ROWS)) rows (
          .clk(clk), .rst(restart), .step(read && place == LAST[PLACE_BITS-1:0]), .address(address));
      leeboard_rom #(
          .WIDTH(ROW_WORDS * WIDTH), .WORDS(ROWS), .RAM_STYLE(RAM_STYLE), .FILE(FILE)
      ) rom (.clk(clk), .read(read), .address(address), .data(stored));
      leeboard_delay #(.WIDTH(PLACE_BITS), .CYCLES(2)) delay_place (
          .clk(clk), .rst(1'b0), .data(place), .delayed(late_place));

      always @(posedge clk) row <= stored;

      for (w = 0; w < ROW_WORDS; w = w + 1) begin : part
        assign parts[w] = row[w*WIDTH+:WIDTH];
      end
      assign data = parts[late_place];
    end
  endgenerate
endmodule
