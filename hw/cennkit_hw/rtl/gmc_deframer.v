// Undoes SLIP, and judges each frame at its closing END.
`include "gmc_link.vh"

module gmc_deframer (
    input wire       clk_i,
    input wire       rst_ni,
    input wire       valid_i,
    input wire [7:0] data_i,
    input wire       busy_i,   // the last frame is still in use, so bytes are lost

    // A frame's bytes as they come. `count_o` says how many came before.
    output wire       valid_o,
    output wire [7:0] data_o,
    output wire [8:0] count_o,

    // Pulses. With `intact_o`, `count_o` is the frame's length, CRC included.
    output wire intact_o,
    output wire damaged_o,
    output wire overrun_o
);
  reg [ 8:0] count_q;
  reg [15:0] crc_q;
  reg escaped_q, spoilt_q, discarding_q;
  wire [15:0] crc_d;

  wire is_end = data_i == `GMC_END;
  wire lost = busy_i | discarding_q;
  wire escapes = data_i == `GMC_ESC && !escaped_q;
  wire bad_escape = escaped_q && data_i != `GMC_ESC_END && data_i != `GMC_ESC_ESC;
  wire full = count_q == `GMC_MAX_FRAME;
  wire closes = valid_i && is_end && !lost && (count_q != 0 || escaped_q);
  wire sound = !escaped_q && !spoilt_q && count_q >= `GMC_MIN_FRAME;

  assign valid_o = valid_i && !is_end && !lost && !escapes && !full;
  assign data_o = !escaped_q ? data_i : data_i == `GMC_ESC_END ? `GMC_END : `GMC_ESC;
  assign count_o = count_q;
  assign intact_o = closes && sound && crc_q == `GMC_CRC_RESIDUE;
  assign damaged_o = closes && !intact_o;
  assign overrun_o = valid_i && !is_end && busy_i && !discarding_q;

  gmc_crc u_crc (
      .crc_i (crc_q),
      .data_i(data_o),
      .crc_o (crc_d)
  );

  always @(posedge clk_i)
    if (!rst_ni || valid_i) begin
      if (!rst_ni || is_end) begin
        count_q <= 0;
        crc_q <= `GMC_CRC_INITIAL;
        escaped_q <= 1'b0;
        spoilt_q <= 1'b0;
        discarding_q <= 1'b0;
      end else if (lost) begin
        discarding_q <= 1'b1;
      end else begin
        escaped_q <= escapes;
        if (bad_escape || full) spoilt_q <= 1'b1;
        if (valid_o) begin
          count_q <= count_q + 1'b1;
          crc_q   <= crc_d;
        end
      end
    end

`ifdef FORMAL
  `include "gmc_deframer_properties.vh"
`endif
endmodule
